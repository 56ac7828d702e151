// What both pages are built from. Strings become text nodes, so nothing from the data is ever parsed as markup.

const data = JSON.parse(document.getElementById("data").textContent);

function fill(node, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** `html("p.soft", {title: "...", click: listener}, children...)`. Children that are false or null are left out. */
function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const range = (length) => Array.from({ length }, (_, index) => index);
const percent = (share) => `${100 * share}%`;
const twoDigits = (value) => String(value).padStart(2, "0");

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const twoFigures = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 }).format;
const rounded = (value) => (value >= 10 ? whole(value) : twoFigures(value));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function timeUnit(seconds) {
  if (seconds >= 3600) return { size: 3600, short: "h", long: "Hours" };
  return seconds >= 60 ? { size: 60, short: "min", long: "Minutes" } : { size: 1, short: "s", long: "Seconds" };
}

const duration = (seconds) => `${rounded(seconds / timeUnit(seconds).size)} ${timeUnit(seconds).short}`;
const shortName = (species) => species.common_name || species.scientific_name;
const fullName = (species) => [
  shortName(species),
  species.common_name && [" ", html("i.soft", {}, species.scientific_name)],
];

const note = (...children) => html("p.soft", {}, children);
const tile = (value, ...words) => html("div.tile", {}, html("b", {}, value), html("span.soft", {}, words));
const section = (id, title, controls, ...children) =>
  html("section", { id }, html("div.bar", {}, html("h2", {}, title), controls), children);
const menu = (label, choices, change) =>
  html(
    "select",
    { "aria-label": label, change },
    choices.map((choice) => html("option", {}, choice)),
  );
const table = (selector, head, rows) =>
  html("div.scroll", {}, html(selector, {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, rows)));
const headings = (...names) => names.map((name) => html("th", { scope: "col" }, name));
const row = (name, ...cells) => html("tr", {}, html("th", { scope: "row" }, name), cells);

/** `sections` maps each link's text to its section, or to nothing if the page has none. */
function showPage(subtitle, tiles, sections) {
  const present = Object.entries(sections).filter(([, node]) => node);
  const links = present.map(([name, node]) => html("a", { href: `#${node.id}` }, name));
  document.title = `${data.title} · birdfuse`;
  document.body.prepend(
    html("nav", {}, html("div", {}, html("b", {}, "birdfuse"), links)),
    html(
      "main",
      {},
      html("h1", {}, data.title),
      note(subtitle),
      html("div.tiles", {}, tiles),
      present.map(([, node]) => node),
    ),
  );
}
