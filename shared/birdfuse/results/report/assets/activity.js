// When birds were heard: by hour of the day, and through the calendar.

const DAY_MS = 86_400_000;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const LONGEST_GAP = 14;

const dateOf = (day) => new Date(day * DAY_MS);
const monthName = (date) => `${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`;
const dayName = (day) => `${dateOf(day).getUTCDate()} ${monthName(dateOf(day))}`;
const days = data.days.rows.map((entry) => ({ ...entry, day: Date.parse(entry.key) / DAY_MS }));

/** From fine to coarse. `of` numbers the period that holds a day. Day 0 was a Thursday, and weeks start on Monday. */
const PERIODS = [
  { name: "day", of: (day) => day, label: dayName },
  { name: "week", of: (day) => Math.floor((day + 3) / 7), label: (week) => dayName(7 * week - 3) },
  {
    name: "month",
    of: (day) => 12 * dateOf(day).getUTCFullYear() + dateOf(day).getUTCMonth(),
    label: (month) => `${MONTHS[month % 12]} ${Math.floor(month / 12)}`,
  },
  { name: "year", of: (day) => dateOf(day).getUTCFullYear(), label: String },
];

/** Long gaps are cut out, or one recorder whose clock was reset to 1970 would squeeze all the rest into one bar. */
function calendarSlots(period, detectionsIn) {
  const slots = [];
  const open = (number) => {
    const label = period.label(number);
    slots.push({ number, label, name: period.name === "week" ? `Week of ${label}` : label, seconds: 0, detections: 0 });
  };
  for (const entry of days) {
    const number = period.of(entry.day);
    if (number - slots.at(-1)?.number > LONGEST_GAP) slots.push({ gap: true, seconds: 0 });
    if (!slots.length || slots.at(-1).gap) open(number);
    while (slots.at(-1).number < number) open(slots.at(-1).number + 1);
    slots.at(-1).seconds += entry.seconds;
    slots.at(-1).detections += detectionsIn(entry);
  }
  return slots;
}

const hourRows = range(24).map(
  (hour) => data.hours.rows.find((entry) => entry.key === hour) ?? { key: hour, seconds: 0, counts: [] },
);

function clockNote() {
  const zones = data.zones.map((zone) => zone || "not stated").join(", ");
  const { undated } = data;
  return note(
    days.length > 0 && `Time zone: ${zones}. `,
    html("span.if-thin", {}, "Pale bars rest on very little audio, and may be cut off. "),
    data.zones.length > 1 && "Each recording counts by its own clock. ",
    undated.files > 0 &&
      `Left out for having no clock time: ${counted(undated.files, "file")}, with ${counted(undated.detections, "detection")}. `,
    data.days.rest &&
      `There are too many days to draw: the calendar leaves out ${duration(data.days.rest.seconds)} of audio.`,
  );
}

function activitySection() {
  if (!days.length) return section("activity", "Activity", null, clockNote());
  const chosen = menu("Species to chart", ["All species", ...data.species.map(shortName)], () => {
    for (const { redraw } of [byHour, byDate]) redraw();
  });
  const detectionsIn = ({ counts }) => (chosen.selectedIndex ? (counts[chosen.selectedIndex - 1] ?? 0) : sum(counts));
  const byHour = chart("By hour of the day", (width) => {
    const slots = hourRows.map((entry) => {
      const label = twoDigits(entry.key);
      return { label, name: `${label}:00`, seconds: entry.seconds, detections: detectionsIn(entry) };
    });
    return activityBars(slots, width);
  });
  const byDate = chart("By date", (width) => {
    for (const period of PERIODS) {
      const slots = calendarSlots(period, detectionsIn);
      if (2.5 * slots.length > width - AXIS_WIDTH && period !== PERIODS.at(-1)) continue;
      const cuts = slots.some((slot) => slot.gap) && " (dotted lines skip long gaps)";
      refill(byDate.node.firstChild, `By ${period.name}`, html("span.soft", {}, cuts));
      return activityBars(slots, width);
    }
  });
  return section("activity", "Activity", chosen, html("div.pair", {}, byHour.node, byDate.node), clockNote());
}
