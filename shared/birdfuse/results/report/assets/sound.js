// Decoding, drawing and playing the clips.

const FFT_SIZE = 512;
const PICTURE_COLUMNS = 480;
const LEAST_RANGE_DB = 30;
const MOST_RANGE_DB = 55;
const COLOUR_STOPS = [
  [12, 10, 28],
  [62, 22, 104],
  [150, 42, 108],
  [226, 92, 62],
  [250, 176, 60],
  [253, 248, 196],
];
const COLOURS = range(256).map((level) => {
  const place = (level / 256) * (COLOUR_STOPS.length - 1);
  const [low, high] = COLOUR_STOPS.slice(Math.floor(place));
  return [...low.map((value, part) => value + (place % 1) * (high[part] - value)), 255];
});

/** Undoes `encode_mu_law` in clips.py. */
function decodeMuLaw(bytes) {
  const codes = new Int8Array(bytes.buffer, 8);
  const [prediction, scale] = [0, 4].map((at) => new DataView(bytes.buffer).getFloat32(at, true));
  const buffer = new AudioBuffer({ length: codes.length, sampleRate: data.clip_rate_hz });
  const samples = buffer.getChannelData(0);
  let last = 0;
  codes.forEach((code, index) => {
    samples[index] = last = prediction * last + (scale * Math.sign(code) * (256 ** (Math.abs(code) / 127) - 1)) / 255;
  });
  return buffer;
}

async function decodeClip(clip) {
  const text = atob(document.getElementById(clip.id).textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  if (data.clip_encoding === "mu-law") return decodeMuLaw(bytes);
  return new OfflineAudioContext(1, 1, data.clip_rate_hz).decodeAudioData(bytes.buffer);
}

const COSINES = Float64Array.from(range(FFT_SIZE), (index) => Math.cos((2 * Math.PI * index) / FFT_SIZE));
const REVERSED = range(FFT_SIZE).map((index) =>
  parseInt([...(index + FFT_SIZE).toString(2).slice(1)].reverse().join(""), 2),
);

/** Decibels in each frequency bin of the Hann window about `centre`. A window of half the FFT keeps trills apart. */
function spectrum(samples, centre) {
  const real = new Float64Array(FFT_SIZE);
  const imaginary = new Float64Array(FFT_SIZE);
  for (let index = 0; index < FFT_SIZE / 2; index++) {
    real[REVERSED[index]] = (samples[centre - FFT_SIZE / 4 + index] ?? 0) * (1 - COSINES[2 * index]);
  }
  for (let half = 1; half < FFT_SIZE; half *= 2) {
    for (let offset = 0; offset < half; offset++) {
      const turn = (offset * FFT_SIZE) / (2 * half);
      const cosine = COSINES[turn];
      const minusSine = COSINES[turn + FFT_SIZE / 4];
      for (let even = offset; even < FFT_SIZE; even += 2 * half) {
        const odd = even + half;
        const turnedReal = real[odd] * cosine - imaginary[odd] * minusSine;
        const turnedImaginary = real[odd] * minusSine + imaginary[odd] * cosine;
        real[odd] = real[even] - turnedReal;
        imaginary[odd] = imaginary[even] - turnedImaginary;
        real[even] += turnedReal;
        imaginary[even] += turnedImaginary;
      }
    }
  }
  return real.subarray(0, FFT_SIZE / 2).map((value, bin) => 10 * Math.log10(value ** 2 + imaginary[bin] ** 2 + 1e-12));
}

/** Dim the bands where steady noise such as wind is loud, but not so far that a steady call would vanish. */
function dimSteadyNoise(columns) {
  const steady = columns[0].map(
    (_, bin) => Float64Array.from(columns, (column) => column[bin]).sort()[columns.length >> 2],
  );
  const usual = steady.slice().sort()[steady.length >> 1];
  return columns.map((column) => column.map((level, bin) => level - 0.6 * Math.max(0, steady[bin] - usual)));
}

/** Colours run from the clip's background to its peak. */
function spectrogram(samples) {
  const height = FFT_SIZE / 2;
  const centres = range(PICTURE_COLUMNS).map((x) => Math.round(((x + 0.5) * samples.length) / PICTURE_COLUMNS));
  const columns = dimSteadyNoise(centres.map((centre) => spectrum(samples, centre)));
  const levels = Float64Array.from(columns.flatMap((column, x) => (x % 4 ? [] : [...column]))).sort();
  const peak = levels.at(-4);
  const floor = Math.max(levels[levels.length >> 1], peak - MOST_RANGE_DB);
  const scale = 255 / Math.max(peak - floor, LEAST_RANGE_DB);
  const image = new ImageData(PICTURE_COLUMNS, height);
  columns.forEach((column, x) =>
    column.forEach((level, bin) => {
      const colour = COLOURS[Math.max(0, Math.min(255, Math.round((level - floor) * scale)))];
      image.data.set(colour, 4 * ((height - 1 - bin) * PICTURE_COLUMNS + x));
    }),
  );
  const canvas = html("canvas", { width: PICTURE_COLUMNS, height, role: "img", "aria-label": "Spectrogram" });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

async function drawClip(picture, { clip, start_s, end_s }) {
  try {
    if (clip.problem) throw new Error(clip.problem);
    const buffer = await decodeClip(clip);
    const topKhz = data.clip_rate_hz / 2000;
    const stepKhz = roundStep(topKhz / 6);
    const ticks = range(Math.ceil(topKhz / stepKhz) - 1).map((index) => (index + 1) * stepKhz);
    const place = (seconds) => Math.min(1, (seconds - clip.start_s) / buffer.duration);
    picture.prepend(
      spectrogram(buffer.getChannelData(0)),
      html("div.bout", { style: { left: percent(place(start_s)), right: percent(1 - place(end_s)) } }),
      ...ticks.map((khz) =>
        html("span", { style: { bottom: percent(khz / topKhz) } }, khz, khz === ticks.at(-1) && " kHz"),
      ),
      html("span.length", {}, `${buffer.duration.toFixed(1)} s`),
    );
  } catch (error) {
    refill(picture, html("p", {}, `No audio for this detection: ${error.message}`));
  }
}

const player = {
  context: null,
  current: null,

  stop() {
    this.current?.source?.stop();
    this.current?.playhead.remove();
    this.current = null;
  },

  async play(picture, clip) {
    this.stop();
    if (clip.problem) return;
    this.context ??= new AudioContext();
    this.context.resume();
    const playing = (this.current = { picture, playhead: html("div.playhead") });
    const buffer = await decodeClip(clip);
    if (this.current !== playing) return;
    playing.source = new AudioBufferSourceNode(this.context, { buffer });
    playing.source.onended = () => this.current === playing && this.stop();
    playing.source.connect(this.context.destination);
    playing.source.start();
    picture.append(playing.playhead);
    playing.playhead.animate({ left: ["0%", "100%"] }, 1000 * buffer.duration);
  },

  toggle(picture, clip) {
    if (this.current?.picture === picture) this.stop();
    else this.play(picture, clip);
  },
};
