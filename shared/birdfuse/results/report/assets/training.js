// The page for a training.

const MOST_CONFUSED = 40;
const SERIES_COLOURS = 4;

const figure = (value) => (value == null ? "–" : value.toFixed(2));
const meter = (value) => html("td.meter", { style: { "--share": percent(value ?? 0) } }, figure(value));
const meterHeadings = (...names) => names.map((name) => html("th.meter", { scope: "col" }, name));

function learningLines(title, field, width) {
  const curves = data.curves.filter((curve) => curve[field].length);
  const channelEpochs = largest(curves.map((curve) => (curve.name === data.fusion ? 0 : curve[field].length)));
  const epochsBefore = (curve) => (curve.name === data.fusion ? channelEpochs : 0);
  const epochs = largest(curves.map((curve) => epochsBefore(curve) + curve[field].length));
  const { y, nodes } = axis(title, largest(curves.flatMap((curve) => curve[field])), {
    top: 28,
    height: 150,
    width,
    steps: 5,
  });
  const x = (epoch) => AXIS_WIDTH + 8 + ((width - AXIS_WIDTH - 20) * (epoch - 1)) / Math.max(1, epochs - 1);
  const step = Math.max(1, roundStep(epochs / 6));
  const ticks = range(Math.floor(epochs / step)).map((index) => (index + 1) * step);
  const lines = curves.map((curve) => {
    const places = curve[field].map((value, index) => [x(epochsBefore(curve) + index + 1), y(value)]);
    const dots = places.map(([cx, cy], index) => {
      const tip = `${curve.name}, epoch ${index + 1}: ${curve[field][index].toPrecision(3)}`;
      return svg("circle", { cx, cy, r: epochs > 40 ? 1.5 : 2.5 }, svg("title", {}, tip));
    });
    return svg("g", { style: colourOf(curve) }, svg("polyline", { points: places.join(" ") }), dots);
  });
  const label = (left, top, text) => svg("text", { x: left, y: top, "text-anchor": "middle" }, text);
  return svg(
    "svg",
    { width, height: 214 },
    nodes,
    lines,
    ticks.map((epoch) => label(x(epoch), 194, epoch)),
    label((width + AXIS_WIDTH) / 2, 210, "Epoch"),
  );
}

const colourOf = (curve) => ({
  color: `var(--series-${curve.name === data.fusion ? 0 : 1 + (data.curves.indexOf(curve) % SERIES_COLOURS)})`,
});

function curvesSection() {
  const charts = [
    ["Training loss", "Lower is better", "loss"],
    ["Validation loss", "Lower is better", "validation_loss"],
    ["Validation accuracy", "Share of windows right, averaged over classes", "validation_accuracy"],
  ]
    .filter(([, , field]) => data.curves.some((curve) => curve[field].length))
    .map(([title, unit, field]) => chart(title, (width) => learningLines(unit, field, width)).node);
  const legend = data.curves
    .filter((curve) => curve.loss.length)
    .map((curve) => html("b", { style: colourOf(curve) }, `● ${curve.name}`));
  const words =
    "The fusion is trained after the channels. Validation loss that climbs while training loss falls means overfitting.";
  return section("curves", "Learning curves", legend, html("div.pair.narrow", {}, charts), note(words));
}

function channelsSection() {
  const rows = data.channels.map(({ name, map, cmap, fusion_weight }) =>
    row(name === data.fusion ? html("b", {}, name) : name, meter(cmap), meter(map), meter(fusion_weight)),
  );
  return section(
    "channels",
    "Each channel beside the fusion",
    null,
    table("table", [headings("Channel"), meterHeadings("cmAP", "MAP", "Weight in the fusion")], rows),
    note(
      "cmAP is each species' average precision, averaged. MAP is each species' share of recordings in which it outscores every wrong species, averaged. With few validation recordings, small differences are chance.",
    ),
  );
}

function speciesSection() {
  const weakestFirst = [...data.species].sort((a, b) => (a.average_precision ?? -1) - (b.average_precision ?? -1));
  const rows = weakestFirst.map((species) =>
    row(
      [fullName(species), species.thin && html("span.partial", {}, " (little data)")],
      html("td", {}, species.recordings ?? 0),
      [species.precision, species.recall, species.average_precision].map(meter),
    ),
  );
  return section(
    "species",
    "Species, weakest first",
    null,
    table(
      "table",
      [headings("Species", "Validation recordings"), meterHeadings("Precision", "Recall", "Average precision")],
      rows,
    ),
    note(
      `Precision and recall count recordings with a detection at confidence ${data.threshold} or more. A dash means that there was nothing to measure it on.`,
    ),
  );
}

/** The last index stands for no species. Of a long list, only the species in the most mistakes get a row and a column. */
function confusionSection() {
  const none = data.species.length;
  const mistakes = Array(none + 1).fill(0);
  data.confusion.forEach((counts, truth) => {
    for (const [found, count] of Object.entries(counts)) {
      if (Number(found) === truth) continue;
      mistakes[truth] += count;
      mistakes[found] += count;
    }
  });
  const worst = range(none)
    .sort((a, b) => mistakes[b] - mistakes[a])
    .slice(0, MOST_CONFUSED);
  const shown = [...worst.sort((a, b) => a - b), none];
  const cut = worst.length < none;
  const name = (index, otherwise) => (index === none ? otherwise : shortName(data.species[index]));
  const columns = [...shown.map((index) => name(index, "Nothing detected")), ...(cut ? ["Any other species"] : [])];
  const rows = shown.map((truth) => {
    const total = sum(Object.values(data.confusion[truth]));
    const counts = shown.map((found) => data.confusion[truth][found] ?? 0);
    const label = name(truth, "None of these species");
    const cells = (cut ? [...counts, total - sum(counts)] : counts).map((count, column) => {
      const attributes = {
        title: `${label} → ${columns[column]}`,
        style: { "--share": count ? 0.15 + (0.7 * count) / total : 0 },
      };
      return html(shown[column] === truth ? "td.heat" : "td.heat.miss", attributes, count || "·");
    });
    return row(label, cells);
  });
  const head = [
    headings("Labelled ↓ Detected →"),
    columns.map((text) => html("th.heat", { scope: "col" }, html("span", {}, text))),
  ];
  return section(
    "confusion",
    "Confusion matrix",
    null,
    table("table.matrix", head, rows),
    note(
      "Validation recordings labelled with one species or none, by the species that was detected most surely. ",
      cut && `These are the ${MOST_CONFUSED} species in the most mistakes.`,
    ),
  );
}

const validated = data.validation.recordings > 0;
const thinSpecies = data.species.filter((species) => species.thin).length;
showPage(
  [...data.facts, data.grouping].join(" · "),
  [
    tile(
      `${whole(data.species.length)} species`,
      thinSpecies
        ? html("a.partial", { href: "#species" }, `${whole(thinSpecies)} with little data`)
        : "none short of data",
    ),
    tile(counted(data.training_recordings, "recording"), `trained on, as ${counted(data.training_windows, "window")}`),
    tile(
      `${whole(data.validation.recordings)} held out`,
      validated ? "recordings, judged while still unheard" : html("span.partial", {}, "so accuracy is not measured"),
    ),
    tile(`cmAP ${figure(data.validation.cmap)}`, `MAP ${figure(data.validation.map)}; 1 is perfect`),
  ],
  {
    Curves: curvesSection(),
    Channels: validated && channelsSection(),
    Species: speciesSection(),
    Confusion: validated && confusionSection(),
  },
);
