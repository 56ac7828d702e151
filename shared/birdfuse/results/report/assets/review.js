// Listening to samples and judging them.

const FEW_SAMPLES = 50;
const KEY_HELP = [
  ["← →", "move"],
  ["Space", "play"],
  ["R", "right"],
  ["W", "wrong"],
  ["U", "undo"],
  ["P N", "previous, next species"],
  ["S", "save"],
];

function offsetName(seconds) {
  const tenths = Math.floor(10 * seconds);
  const minutes = Math.floor(tenths / 600);
  const lead = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${twoDigits(minutes % 60)}`;
  return `${lead}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function caption(sample) {
  const where = [sample.site, sample.recorded_at.slice(0, 16).replace("T", " ")].filter(Boolean).join(" · ");
  const span = ` at ${offsetName(sample.start_s)}, for ${duration(sample.end_s - sample.start_s)}`;
  return [
    html("p", {}, html("b", { title: "Confidence" }, sample.confidence.toFixed(2)), " ", where),
    note(sample.file, span),
  ];
}

class Review {
  species = 0;
  current = 0;
  cards = [];
  history = [];
  unsaved = false;
  heading = html("h3");
  progress = html("p.soft", { role: "status" });
  warning = html(
    "p.partial",
    { hidden: "" },
    "This browser is not keeping your verdicts. Save them before you leave the page.",
  );
  grid = html("div.cards");
  undoButton = html("button", { click: () => this.undo() }, "Undo");
  saveButton = html("button.primary", { click: () => this.save() });
  autoplay = html("input", { type: "checkbox", checked: "" });
  pickers = data.species.map((species, index) =>
    html("button", { click: () => this.open(index) }, html("span", {}, shortName(species)), html("span.soft")),
  );
  nearScreen = new IntersectionObserver((entries) => this.drawCards(entries), { rootMargin: "300px" });

  constructor() {
    const keys = KEY_HELP.map(([names, action]) =>
      html(
        "span",
        {},
        names.split(" ").map((name) => [html("kbd", {}, name), " "]),
        action,
      ),
    );
    const samples = html("div", {}, this.heading, this.progress, this.grid);
    this.node = section(
      "review",
      "Listen and review",
      [html("label.soft", {}, this.autoplay, " Play on moving"), this.undoButton, this.saveButton],
      note(
        "Samples are drawn at random: judge them in order, save the verdicts, and give them to birdfuse calibrate or birdfuse train. Bars on a spectrogram mark the detection.",
      ),
      html("p.soft.keys", {}, keys),
      this.warning,
      html("div.review", {}, html("div.picker", {}, this.pickers), samples),
    );
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("beforeunload", (event) => this.unsaved && verdicts.unstored.size && event.preventDefault());
    addEventListener("storage", () => this.reload());
    verdicts.load();
    this.show(0);
    this.reload();
  }

  reload() {
    verdicts.load();
    data.species.forEach((_, index) => this.refreshPicker(index));
    this.refresh();
  }

  /** The most confident detection comes first, to listen to. Judging it would bias the precision, unless it was also drawn. */
  show(index) {
    const species = data.species[index];
    const drawn = species.samples.some((sample) => sample.clip.id === species.best.clip?.id);
    const example = species.best.clip && !drawn ? [species.best] : [];
    player.stop();
    this.nearScreen.disconnect();
    this.species = index;
    this.cards = [...example, ...species.samples].map((sample, place) =>
      this.card(sample, place, place >= example.length),
    );
    this.current = Math.max(
      0,
      this.cards.findIndex((card) => card.judged && !verdicts.of(card.sample)),
    );
    this.pickers.forEach((picker, other) => picker.setAttribute("aria-pressed", other === index));
    refill(this.heading, fullName(species));
    refill(
      this.grid,
      this.cards.map((card) => card.node),
    );
  }

  card(sample, place, drawnAtRandom) {
    const judged = drawnAtRandom && !sample.clip.problem;
    const act = (action) => () => {
      this.select(place);
      action();
    };
    const play = act(() => player.toggle(picture, sample.clip));
    const picture = html("div.picture", { click: play });
    const buttons = Object.entries({ right: "✓ Right", wrong: "✗ Wrong" }).map(([verdict, text]) => {
      const click = act(() => this.mark(verdicts.of(sample) === verdict ? "" : verdict));
      return html(`button.${verdict}`, { tabindex: -1, value: verdict, click }, text);
    });
    const controls = html(
      "div.bar",
      {},
      html("button", { tabindex: -1, click: play, disabled: Boolean(sample.clip.problem) }, "Play"),
      judged && buttons,
      !drawnAtRandom && html("span.soft", {}, "Most confident; to listen only"),
    );
    const node = html("article.card", { focus: () => this.select(place) }, picture, caption(sample), controls);
    this.nearScreen.observe(node);
    return { node, picture, buttons, sample, judged };
  }

  drawCards(entries) {
    for (const { target, isIntersecting } of entries) {
      const card = isIntersecting && this.cards.find(({ node }) => node === target);
      if (!card) continue;
      this.nearScreen.unobserve(target);
      drawClip(card.picture, card.sample);
    }
  }

  refreshPicker(index) {
    const { samples } = data.species[index];
    this.pickers[index].lastChild.textContent =
      `${samples.filter((sample) => verdicts.of(sample)).length}/${samples.length}`;
  }

  refresh() {
    this.cards.forEach(({ node, buttons, sample, judged }, place) => {
      const verdict = judged ? verdicts.of(sample) : "";
      fill(
        node,
        {
          "data-verdict": verdict,
          "aria-current": `${place === this.current}`,
          tabindex: place === this.current ? 0 : -1,
        },
        [],
      );
      for (const button of buttons) button.setAttribute("aria-pressed", button.value === verdict);
    });
    const { samples, detections } = data.species[this.species];
    const [right, wrong] = ["right", "wrong"].map(
      (verdict) => samples.filter((sample) => verdicts.of(sample) === verdict).length,
    );
    refill(
      this.progress,
      `${whole(samples.length)} of ${counted(detections, "detection")} sampled: ${right} right, ${wrong} wrong. `,
      samples.length < Math.min(detections, FEW_SAMPLES) &&
        "For more, run again with --review-samples or --species-list.",
    );
    this.saveButton.textContent = `Save ${counted(verdicts.marks.size, "verdict")}`;
    this.saveButton.disabled = !verdicts.marks.size;
    this.undoButton.disabled = !this.history.length;
    this.warning.hidden = !verdicts.unstored.size;
    this.refreshPicker(this.species);
  }

  select(place) {
    this.current = place;
    this.refresh();
    this.cards[place]?.node.focus({ preventScroll: true });
  }

  moveTo(place) {
    const card = this.cards[place];
    if (!card) return;
    this.select(place);
    card.node.scrollIntoView({ block: "nearest" });
    if (this.autoplay.checked) player.play(card.picture, card.sample.clip);
  }

  open(index) {
    if (!data.species[index]) return;
    this.show(index);
    this.refresh();
    this.node.scrollIntoView();
    this.pickers[index].scrollIntoView({ block: "nearest", inline: "nearest" });
    this.moveTo(this.current);
  }

  mark(verdict) {
    const card = this.cards[this.current];
    if (!card?.judged) return;
    this.history.push({ species: this.species, place: this.current, before: verdicts.of(card.sample) });
    this.record(card.sample, verdict);
  }

  record(sample, verdict) {
    verdicts.set(sample, verdict);
    this.unsaved = true;
    this.refresh();
  }

  /** After a species' last sample comes the next species. */
  markAndAdvance(verdict) {
    this.mark(verdict);
    if (this.current + 1 < this.cards.length) this.moveTo(this.current + 1);
    else this.open(this.species + 1);
  }

  undo() {
    if (!this.history.length) return;
    const { species, place, before } = this.history.pop();
    if (species !== this.species) this.show(species);
    this.moveTo(place);
    this.record(this.cards[place].sample, before);
  }

  save() {
    if (!verdicts.marks.size) return;
    verdicts.save();
    this.unsaved = false;
    this.select(this.current);
  }

  /** Keys act only while the current card is on the screen, so that nothing is judged unseen. */
  press(event) {
    const card = this.cards[this.current];
    const key = event.key.toLowerCase();
    const action = {
      arrowleft: () => this.moveTo(this.current - 1),
      arrowright: () => this.moveTo(this.current + 1),
      " ": () => card && player.toggle(card.picture, card.sample.clip),
      r: () => this.markAndAdvance("right"),
      w: () => this.markAndAdvance("wrong"),
      u: () => this.undo(),
      p: () => this.open(this.species - 1),
      n: () => this.open(this.species + 1),
      s: () => this.save(),
    }[key];
    const taken = event.target.matches(key === " " ? "button, input, select, summary" : "input[type=search], select");
    if (!action || taken || event.ctrlKey || event.metaKey || event.altKey || !onScreen(this.node)) return;
    event.preventDefault();
    if (event.repeat && !key.startsWith("arrow")) return;
    if ("rw ".includes(key) && card && !onScreen(card.node)) this.moveTo(this.current);
    else action();
  }
}

function onScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return top < innerHeight - 100 && bottom > 100;
}
