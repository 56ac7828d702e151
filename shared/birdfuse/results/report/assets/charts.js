// Charts are drawn at the width that they get, so that their text keeps its size on a phone.

const AXIS_WIDTH = 46;
const THIN_EFFORT = 0.05;

function chart(title, draw) {
  const area = html("div");
  let width = 0;
  const redraw = () => width && refill(area, fill(draw(width), { role: "img", "aria-label": title }, []));
  new ResizeObserver(() => {
    if (area.clientWidth === width) return;
    width = area.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(area);
  return { node: html("div", {}, html("h3", {}, title), area), redraw };
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * (1 - 1e-9));
}

/** Grid lines from 0 to at least `most`, and the `y` of any value. */
function axis(title, most, { top, height, width, steps }) {
  const step = roundStep((most || 1) / steps);
  const count = Math.ceil((most || 1) / step - 1e-9);
  const y = (value) => top + height * (1 - value / (step * count));
  const lines = range(count + 1).map((index) => [
    svg("line", { x1: AXIS_WIDTH, x2: width, y1: y(index * step), y2: y(index * step) }),
    svg("text", { x: AXIS_WIDTH - 6, y: y(index * step) + 4, "text-anchor": "end" }, rounded(index * step)),
  ]);
  return { y, limit: step * count, nodes: [svg("text", { x: 0, y: top - 12 }, title), lines] };
}

const perHour = (detections, seconds) => (seconds ? (3600 * detections) / seconds : 0);

/** Detections per recorded hour, over the recording effort. A slot is `{label, name, seconds, detections}` or a gap. */
function activityBars(slots, width) {
  const pitch = (width - AXIS_WIDTH) / slots.length;
  const barWidth = Math.min(64, 0.8 * pitch);
  const rates = slots.map((slot) => perHour(slot.detections, slot.seconds));
  const longest = largest(slots.map((slot) => slot.seconds));
  const unit = timeUnit(longest);
  // A rate from a sliver of audio can be huge, and must not flatten the others.
  const thin = (slot) => slot.seconds < THIN_EFFORT * longest;
  const highest = largest(rates.filter((_, index) => !thin(slots[index]))) || largest(rates);
  const heard = axis("Detections per recorded hour", highest, { top: 28, height: 120, width, steps: 4 });
  const effort = axis(`${unit.long} recorded`, longest / unit.size, { top: 184, height: 40, width, steps: 2 });
  let labelledTo = 0;
  const columns = slots.map((slot, index) => {
    const x = AXIS_WIDTH + index * pitch;
    const middle = x + pitch / 2;
    if (slot.gap) return svg("line", { class: "gap", x1: middle, x2: middle, y1: 28, y2: 224 });
    const bar = (kind, { y }, value) =>
      value > 0 &&
      svg("rect", {
        class: kind,
        x: middle - barWidth / 2,
        width: barWidth,
        y: y(value) - 0.5,
        height: y(0) - y(value) + 0.5,
      });
    const reach = 3.3 * slot.label.length + 4;
    const centre = Math.min(middle, width - reach + 4);
    const labelled = centre - reach >= labelledTo;
    if (labelled) labelledTo = centre + reach;
    const tip = slot.seconds
      ? `${counted(slot.detections, "detection")} in ${duration(slot.seconds)}`
      : "nothing recorded";
    return [
      bar(thin(slot) ? "heard thin" : "heard", heard, Math.min(rates[index], heard.limit)),
      bar("effort", effort, slot.seconds / unit.size),
      labelled && svg("text", { x: centre, y: 240, "text-anchor": "middle" }, slot.label),
      svg("rect", { class: "slot", x, width: pitch, y: 28, height: 196 }, svg("title", {}, `${slot.name}: ${tip}`)),
    ];
  });
  return svg("svg", { width, height: 246 }, heard.nodes, effort.nodes, columns);
}
