// The table of species, by site or by hour. It shows a part at a time, so that hundreds of each stay quick.

const FIRST_SPECIES = 25;
const SITES_AT_ONCE = 12;

const siteColumns = [
  ...data.sites.rows.map((entry) => ({ ...entry, name: entry.key || "(no site)" })),
  ...(data.sites.rest ? [{ ...data.sites.rest, name: "All further sites" }] : []),
];
const hourColumns = hourRows
  .filter((entry) => entry.seconds)
  .map((entry) => ({ ...entry, name: `${twoDigits(entry.key)}h` }));

function speciesRow(index, columns, shown, asRate, review) {
  const species = data.species[index];
  const rate = (column) => perHour(column.counts[index], column.seconds);
  const value = asRate ? rate : (column) => column.counts[index];
  const most = largest(columns.map(value));
  const cells = shown.map((column) => {
    const count = column.counts[index];
    const title = `${column.name}: ${counted(count, "detection")} in ${duration(column.seconds)}`;
    const style = { "--share": count ? 0.1 + (0.75 * value(column)) / most : 0 };
    return html(
      "td.heat",
      { title, style },
      count ? (asRate ? rounded : whole)(value(column)) : column.seconds ? "·" : "",
    );
  });
  const click = (event) => {
    event.preventDefault();
    review.open(index);
  };
  const extras = [whole(species.files), species.best.confidence.toFixed(2)].map((text) => html("td.extra", {}, text));
  return row(
    html("a", { href: "#review", click }, fullName(species)),
    html("td", {}, whole(species.detections)),
    extras,
    cells,
  );
}

function speciesSection(review) {
  if (!data.species.length) return section("species", "Species", null, note("No species was detected."));
  const pages = range(Math.ceil(siteColumns.length / SITES_AT_ONCE)).map((page) => page * SITES_AT_ONCE);
  const pageName = (first) =>
    `Sites ${first + 1} to ${Math.min(first + SITES_AT_ONCE, siteColumns.length)} of ${siteColumns.length}`;
  const search = html("input", {
    type: "search",
    placeholder: "Find a species",
    "aria-label": "Find a species",
    input: draw,
  });
  const across = menu("Columns", hourColumns.length ? ["By site", "By hour"] : ["By site"], draw);
  const page = menu("Sites shown", pages.map(pageName), draw);
  const measure = menu("Cells", ["Detections", "Per recorded hour"], draw);
  const body = html("div");
  let limit = FIRST_SPECIES;

  function draw() {
    const byHour = across.selectedIndex === 1;
    const columns = byHour ? hourColumns : siteColumns;
    const shown = byHour ? columns : columns.slice(pages[page.selectedIndex]).slice(0, SITES_AT_ONCE);
    page.hidden = byHour || pages.length < 2;
    const names = ({ scientific_name, common_name }) => `${scientific_name} ${common_name}`.toLowerCase();
    const found = range(data.species.length).filter((index) =>
      names(data.species[index]).includes(search.value.trim().toLowerCase()),
    );
    const head = shown.map((column) =>
      html("th.heat", { scope: "col" }, column.name, html("div.soft", {}, duration(column.seconds))),
    );
    const rows = found
      .slice(0, limit)
      .map((index) => speciesRow(index, columns, shown, measure.selectedIndex === 1, review));
    const showAll = () => {
      limit = Infinity;
      draw();
    };
    const extras = ["Files", "Top confidence"].map((name) => html("th.extra", { scope: "col" }, name));
    refill(
      body,
      table("table", [headings("Species", "Total"), extras, head], rows),
      found.length > limit && html("button", { click: showAll }, `Show all ${whole(found.length)} species`),
    );
  }

  draw();
  const words =
    "A detection is one bout of calling, not one bird. Shading compares cells within a row. Choose a species to listen.";
  return section("species", "Species", [search, across, page, measure], body, note(words));
}
