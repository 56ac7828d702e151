// The page for a run: its summary, and the files that had a problem.

function problemGroup({ status, cause, count, files }) {
  const items = files.map(({ file, message }) =>
    html("li", {}, file, message !== cause && html("span.soft", {}, ` ${message}`)),
  );
  return html(
    "details",
    { open: count <= 5 },
    html("summary", {}, html(`b.${status}`, {}, `${whole(count)} ${status}`), ` ${cause}`),
    html("ul", {}, items),
    count > files.length && note(`And ${whole(count - files.length)} more: files.csv lists them all.`),
  );
}

function filesSection() {
  const { ok, partial, failed } = data.files;
  const words = data.problems.length
    ? `Of ${counted(ok + partial + failed, "file")}, ${whole(ok)} analysed in full, ${whole(partial)} in part (as far as the audio could be read) and ${whole(failed)} not at all.`
    : `No file failed, and none was cut short.`;
  return section("files", "Failed and partial files", null, note(words), data.problems.map(problemGroup));
}

function summaryTiles() {
  const { ok, partial, failed } = data.files;
  const troubled = (count, status) => [
    ", ",
    count ? html(`a.${status}`, { href: "#files" }, `${whole(count)} ${status}`) : `0 ${status}`,
  ];
  const sites = (data.sites.rest ? "over " : "") + counted(data.sites.rows.length, "site");
  const sampled = sum(data.species.map((species) => species.samples.length));
  return [
    tile(`${whole(data.species.length)} species`, `detected, of ${whole(data.sought_species)} listened for`),
    tile(
      counted(sum(data.species.map((species) => species.detections)), "detection"),
      `${whole(sampled)} sampled for review`,
    ),
    tile(
      `${duration(data.seconds)} of audio`,
      `from ${sites}`,
      days.length > 0 && `, on ${data.days.rest ? "over " : ""}${counted(days.length, "day")}`,
    ),
    tile(
      counted(ok + partial + failed, "file"),
      `${whole(ok)} ok`,
      troubled(partial, "partial"),
      troubled(failed, "failed"),
    ),
  ];
}

const review = data.species.length ? new Review() : null;
const dates = [...new Set([days[0], days.at(-1)])].filter(Boolean).map(({ day }) => dayName(day));
showPage([dates.join(" to "), ...data.facts].filter(Boolean).join(" · "), summaryTiles(), {
  Species: speciesSection(review),
  Activity: activitySection(),
  Review: review?.node,
  Files: filesSection(),
});
