-- Every change to the ledger, each one atomic. ARGV[1] names the operation and ARGV[2] holds its arguments as JSON.
-- Returns {0 if the operation did not apply, or else its count or 1; the messages to send}. ledger.py describes the keys.
local args = cjson.decode(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local outbox = {}

local RUNS, FLYING = 'birdfuse:jobs', 'birdfuse:shards'
local PARTS = {'about', 'counts', 'todo', 'flights', 'plans', 'pages', 'attempts', 'suspects', 'problems'}
local RANK = {list = 0, gather = 1, shard = 2, plan = 3, finish = 4}
local FIRST_QUEUE = {list = 'segment', plan = 'segment', shard = 'segment', gather = 'fusion', finish = 'fusion'}
local NO_RANGE = '-0000000-0000000'

local function key(run, part) return 'birdfuse:job:' .. run .. ':' .. part end
local function queue_key(queue) return 'birdfuse:queue:' .. queue end
local function kind_of(unit) return unit:match('^%a+') end
local function page_of(unit) return unit:match('%d+%-%d+') end
local function draw_queues(run) return cjson.decode(redis.call('HGET', key(run, 'about'), 'draws')) end

local function set_lease(queue, id, owner, wait_s)
  redis.call('HSET', queue_key(queue), id, cjson.encode({owner = owner, deadline = now + wait_s}))
end

local function send(queue, run, unit)
  set_lease(queue, run .. '/' .. unit, '', args.lease_s)
  table.insert(outbox, {queue, run .. '/' .. unit, redis.call('HGET', key(run, 'flights'), unit)})
end

local function push(run, unit)
  redis.call('ZADD', key(run, 'todo'), RANK[kind_of(unit)], unit)
  if kind_of(unit) == 'shard' then redis.call('HINCRBY', key(run, 'pages'), page_of(unit), 1) end
end

-- Take a unit out of flight, and out of every queue.
local function ground(run, unit)
  for _, queue in ipairs({'segment', 'fusion', unpack(draw_queues(run))}) do
    redis.call('HDEL', queue_key(queue), run .. '/' .. unit)
    redis.call('HDEL', key(run, 'attempts'), queue .. '/' .. unit)
  end
  redis.call('HDEL', key(run, 'flights'), unit)
  redis.call('HDEL', key(run, 'suspects'), unit)
  redis.call('SREM', key(run, 'plans'), unit)
  redis.call('SREM', FLYING, run .. '/' .. unit)
  redis.call('ZINCRBY', RUNS, -1, run)
end

local function drop(run)
  for _, unit in ipairs(redis.call('HKEYS', key(run, 'flights'))) do ground(run, unit) end
  for _, part in ipairs(PARTS) do redis.call('UNLINK', key(run, part)) end
  redis.call('ZREM', RUNS, run)
end

local function is_held_up(run)
  for _, queue in ipairs(draw_queues(run)) do
    if redis.call('ZCOUNT', 'birdfuse:workers:' .. queue, now, '+inf') == 0 then return true end
  end
  return redis.call('EXISTS', key(run, 'problems')) == 1
end

local function admit_one(run)
  local unit = redis.call('ZRANGE', key(run, 'todo'), 0, 0)[1]
  local flying = redis.call('HLEN', key(run, 'flights'))
  if not unit or flying >= args.job_shards then return false end
  -- A quarter of the room is kept for jobs with nothing in flight, and a job that is held up takes one place.
  local is_crowded = redis.call('SCARD', FLYING) >= args.total_shards * 0.75
  if (is_crowded and flying > 0) or ((is_crowded or flying > 0) and is_held_up(run)) then return false end
  local kind = kind_of(unit)
  if kind == 'plan' then
    if redis.call('SCARD', key(run, 'plans')) >= args.job_shards / 8 then return false end
    redis.call('SADD', key(run, 'plans'), unit)
  end
  -- A job's first few units go to the front of each queue, which is how a small job overtakes a large one.
  local is_urgent = flying < 2 or kind == 'gather'
  redis.call('HSET', key(run, 'flights'), unit, is_urgent and 0 or flying < 6 and 3 or 6)
  redis.call('ZREM', key(run, 'todo'), unit)
  redis.call('SADD', FLYING, run .. '/' .. unit)
  redis.call('ZINCRBY', RUNS, 1, run)
  send(FIRST_QUEUE[kind], run, unit)
  return true
end

-- Fill the free room in turns, starting from the job with the least in flight.
local function admit()
  repeat
    local admitted = false
    for _, run in ipairs(redis.call('ZRANGE', RUNS, 0, -1)) do
      if redis.call('SCARD', FLYING) >= args.total_shards then return end
      admitted = admit_one(run) or admitted
    end
  until not admitted
end

-- End a unit, and put the units that follow from it in its place.
local function land(run, unit)
  if kind_of(unit) == 'finish' then
    drop(run)
    return admit()
  end
  ground(run, unit)
  for _, successor in ipairs(args.units) do push(run, successor) end
  for name, amount in pairs(args.counts) do redis.call('HINCRBYFLOAT', key(run, 'counts'), name, amount) end
  if kind_of(unit) == 'shard' and redis.call('HINCRBY', key(run, 'pages'), page_of(unit), -1) == 0 then
    redis.call('HDEL', key(run, 'pages'), page_of(unit))
    push(run, 'gather-' .. page_of(unit) .. NO_RANGE)
  end
  if redis.call('EXISTS', key(run, 'todo'), key(run, 'flights')) == 0 then push(run, 'finish-000000-0000' .. NO_RANGE) end
  admit()
end

local run_operations, task_operations = {admit = admit}, {}

function run_operations.open()
  -- The score's whole part counts the units in flight, and its fraction puts the older of two equals first.
  if redis.call('ZADD', RUNS, 'NX', now / 1e10, args.run) == 0 then return end
  for _, queue in ipairs({'segment', 'fusion', unpack(args.draws)}) do redis.call('SADD', 'birdfuse:queues', queue) end
  redis.call('HSET', key(args.run, 'about'), 'draws', cjson.encode(args.draws), 'moved_at', now)
  push(args.run, 'list-000000-0000' .. NO_RANGE)
  admit()
end

function run_operations.drop()
  drop(args.run)
  admit()
end

function task_operations.lease(queue, run, unit)
  set_lease(queue, args.id, args.new_owner, args.lease_s)
end

function task_operations.resend(queue, run, unit) send(queue, run, unit) end

function task_operations.postpone(queue, run, unit)
  set_lease(queue, args.id, '', 0)
  redis.call('HDEL', key(run, 'suspects'), unit)
  redis.call('HSET', key(run, 'problems'), queue, args.problem)
end

function task_operations.strike(queue, run, unit)
  local suspect = redis.call('HGET', key(run, 'suspects'), unit)
  redis.call('HDEL', key(run, 'suspects'), unit)
  if suspect and redis.call('HINCRBY', key(run, 'attempts'), 'file/' .. suspect, 1) <= args.max_attempts then return end
  return redis.call('HINCRBY', key(run, 'attempts'), queue .. '/' .. unit, 1)
end

function task_operations.suspect(queue, run, unit)
  redis.call('HSET', key(run, 'suspects'), unit, args.file)
  return tonumber(redis.call('HGET', key(run, 'attempts'), 'file/' .. args.file) or 0)
end

function task_operations.replace(queue, run, unit) land(run, unit) end

function task_operations.complete(queue, run, unit)
  redis.call('HSET', key(run, 'about'), 'moved_at', now)
  redis.call('HDEL', key(run, 'problems'), queue)
  if kind_of(unit) ~= 'shard' or queue == 'fusion' then return land(run, unit) end
  redis.call('HDEL', queue_key(queue), args.id)
  local is_drawn = queue ~= 'segment'
  for _, draw in ipairs(draw_queues(run)) do
    if queue == 'segment' then send(draw, run, unit) end
    is_drawn = is_drawn and redis.call('HEXISTS', queue_key(draw), args.id) == 0
  end
  if is_drawn then send('fusion', run, unit) end
end

function run_operations.attend()
  redis.call('ZREMRANGEBYSCORE', 'birdfuse:workers:' .. args.queue, '-inf', now)
  redis.call('ZADD', 'birdfuse:workers:' .. args.queue, now + args.lease_s, args.worker)
  redis.call('SADD', 'birdfuse:queues', args.queue)
end

if run_operations[ARGV[1]] then
  run_operations[ARGV[1]]()
  return {1, outbox}
end
-- Only a task's owner may change it, so a second delivery, or a worker that lost its lease, changes nothing.
local entry = redis.call('HGET', queue_key(args.queue), args.id)
local lease = entry and cjson.decode(entry)
if not lease or lease.owner ~= args.owner or (args.if_lapsed and lease.deadline > now) then return {0, outbox} end
return {task_operations[ARGV[1]](args.queue, args.id:match('(.+)/(.+)')) or 1, outbox}
