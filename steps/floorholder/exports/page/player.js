// The audio and the playhead. Without audio the playhead still moves, so that one can edit.

const SPEEDS = [0.5, 0.75, 1, 1.25, 1.5, 2];

class Player {
  constructor(source, duration, onTime) {
    Object.assign(this, { source, duration, onTime, audio: getElement("audio"), position: 0, queue: [], file: null });
    const { audio } = this;
    audio.onplay = audio.onpause = () => (getElement("#play span").textContent = audio.paused ? "Play" : "Pause");
    audio.onerror = () =>
      this.#askForFile(
        this.file
          ? "This browser cannot play that file:"
          : `The audio, ${getFileName(source.url)}, has moved, or this browser cannot play it:`,
      );
    audio.onloadedmetadata = () => this.#onLoad();
    audio.ontimeupdate = () => this.#onTimeUpdate();
    getElement("#find-audio input").onchange = ({ target }) => {
      if (target.files.length) audio.src = URL.createObjectURL((this.file = target.files[0]));
      target.blur();
    };
    if (source) audio.src = source.url;
    else this.#askForFile("Choose the audio to hear it:");
  }

  get time() {
    return this.audio.paused || !this.audio.readyState ? this.position : this.audio.currentTime;
  }

  seek(time) {
    this.queue = [];
    this.#setPosition(time);
  }

  // It fails when a pause comes first, or for a missing file, which onerror reports.
  play() {
    if (this.audio.src && !this.audio.error) this.audio.play().catch(() => {});
  }

  toggle() {
    this.queue = [];
    if (this.audio.paused) this.play();
    else this.pause();
  }

  pause() {
    this.position = this.time;
    this.audio.pause();
  }

  // Plays these spans one after the other, and stops.
  playSpans(spans) {
    this.queue = spans;
    if (!spans.length) return;
    this.#setPosition(spans[0].start);
    this.play();
  }

  changeSpeed(steps) {
    const speed = SPEEDS[SPEEDS.indexOf(this.audio.playbackRate) + steps] ?? this.audio.playbackRate;
    this.audio.playbackRate = this.audio.defaultPlaybackRate = speed;
    getElement("#speed").textContent = speed === 1 ? "" : `${speed}×`;
  }

  #setPosition(time) {
    this.audio.currentTime = this.position = clamp(time, 0, this.duration);
    this.onTime(this.position, true);
  }

  #onTimeUpdate() {
    if (this.audio.paused && !this.audio.ended) return;
    this.onTime((this.position = this.audio.currentTime), false);
    if (!(this.position >= this.queue[0]?.end)) return;
    this.pause();
    this.playSpans(this.queue.slice(1));
  }

  async #onLoad() {
    const { audio, file, source, duration } = this;
    audio.currentTime = this.position;
    getElement("#find-audio").hidden = true;
    if (file && source?.checksum && (await computeChecksum(file)) === source.checksum) return;
    // Browsers only estimate the length of some formats.
    if (Number.isFinite(audio.duration) && Math.abs(audio.duration - duration) > 1 + duration / 100) {
      this.#askForFile(
        `This seems to be another recording: it lasts ${formatTime(audio.duration)}, not ${formatTime(duration)}. Choose again:`,
      );
    } else if (file && source?.checksum) {
      this.#askForFile(
        "This is not the file that was diarized, though it is as long. Unless it is a converted copy, choose again:",
      );
    }
  }

  #askForFile(reason) {
    getElement("#find-audio span").textContent = reason;
    getElement("#find-audio").hidden = false;
    this.pause();
  }
}

function getFileName(url) {
  const name = url.split("/").at(-1);
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // it is not UTF-8
  }
}

// As `_compute_checksum` in exports/report.py.
async function computeChecksum(file) {
  const middle = Math.floor(file.size / 2);
  const bytes = new Uint8Array(await file.slice(middle, middle + 65536).arrayBuffer());
  return `${file.size}-${bytes.reduce((total, byte, index) => total + byte * index, 0)}`;
}
