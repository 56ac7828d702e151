// Verdicts, kept in the browser's storage. Each is an item of its own, so that two tabs cannot overwrite each other's.
// An item's name ends with the detection's cells, which lets it be saved after a rerun has drawn other samples.

const VERDICT_COLUMNS = ["file", "start_s", "end_s", "scientific_name", "confidence", "verdict", "root", "model"];
const STORAGE_PREFIX = `birdfuse-verdict-1:${data.review.scope}:`;

const verdicts = {
  marks: new Map(),
  unstored: new Map(),

  load() {
    try {
      const names = Object.keys(localStorage).filter((name) => name.startsWith(STORAGE_PREFIX));
      const stored = names.map((name) => [name.slice(STORAGE_PREFIX.length), localStorage.getItem(name)]);
      this.marks = new Map([...stored, ...this.unstored].filter(([, verdict]) => verdict));
    } catch {
      // Storage is blocked. `set` finds that out too, and the page then says so.
    }
  },

  of(sample) {
    return this.marks.get(JSON.stringify(sample.cells)) ?? "";
  },

  /** `verdict` is "right", "wrong", or "" for none. */
  set(sample, verdict) {
    const key = JSON.stringify(sample.cells);
    if (verdict) this.marks.set(key, verdict);
    else this.marks.delete(key);
    try {
      if (verdict) localStorage.setItem(STORAGE_PREFIX + key, verdict);
      else localStorage.removeItem(STORAGE_PREFIX + key);
      this.unstored.delete(key);
    } catch {
      this.unstored.set(key, verdict);
    }
  },

  /** The cells come guarded against spreadsheet formulas already. The byte-order mark tells Excel that it is UTF-8. */
  save() {
    const rows = [...this.marks].sort().map(([key, verdict]) => [...JSON.parse(key), verdict, ...data.review.cells]);
    const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
    const lines = [VERDICT_COLUMNS, ...rows].map((cells) => `${cells.map(quoted).join(",")}\r\n`);
    const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    html("a", { href, download: "verdicts.csv" }).click();
  },
};
