// The original result and a log of edits, with undo and redo. The current result is always their replay.
//
// It is stored in the browser and in the corrections file, never in an export: it has every replaced word and name.
// An entry of the log is an edit with a `serial`. One with `revokes` takes back the edit of that serial.

class EditHistory {
  #edits = [];
  #versions = [];

  // `snapshot` is the result of the report's run. With a `key` of null, nothing is stored.
  constructor(snapshot, key) {
    const exported = Result.parse(snapshot);
    Object.assign(this, { exported, source: snapshot.source, key, isStored: true });
    const stored = readStorage(key);
    if (this.restore(stored)) return;
    if (stored?.isUnsaved) writeStorage(`${key} earlier`, stored);
    writeStorage(key, null);
    this.#load({ original: exported.toJSON(), log: [], position: 0, saves: {}, savedDigest: null });
  }

  get isExported() {
    return this.current.digest === this.exported.digest;
  }

  get isSaved() {
    return this.savedDigest ? this.current.digest === this.savedDigest : this.isExported;
  }

  // Those that are in effect, in order.
  get edits() {
    return this.#edits;
  }

  // The id that a speaker of the exported result has in this history.
  findExportedSpeaker(name) {
    const speakers = this.saves[this.exported.digest] ?? Result.parse(this.original).speakers;
    return speakers.find((speaker) => speaker.name === name)?.id;
  }

  // Continues a stored history, if the exported result is its original or was saved from it. Returns whether it did.
  restore(stored) {
    const { digest } = this.exported;
    try {
      if (!(digest in stored.saves || Result.parse(stored.original).digest === digest)) return false;
      this.#load(stored);
      return true;
    } catch {
      return false; // nothing is stored, or it is of another release
    }
  }

  // Continues the history of a corrections file. If it cannot be replayed, this history stays as it was.
  open(stored) {
    const before = this.toJSON();
    try {
      this.#load(stored);
    } catch {
      this.#load(before);
      throw new EditError("This file has no history of edits that this report can read.");
    }
    this.markSaved();
  }

  toJSON() {
    const { source, original, log, position, saves, savedDigest } = this;
    return { source, original, log, position, saves, savedDigest, isUnsaved: !this.isSaved };
  }

  apply(edit) {
    const amended = this.#amendAssignment(edit);
    try {
      this.#append(amended);
    } catch (error) {
      if (amended === edit || !(error instanceof EditError)) throw error;
      this.#append(edit);
    }
  }

  takeBack({ serial }) {
    try {
      this.#append({ revokes: serial });
    } catch (error) {
      if (!(error instanceof EditError)) throw error;
      throw new EditError("A later correction depends on this one. Take that back first.");
    }
  }

  step(steps) {
    const position = clamp(this.position + steps, 0, this.log.length);
    this.#replay(this.log.slice(0, position));
    this.position = position;
    this.#store();
  }

  markSaved() {
    this.savedDigest = this.current.digest;
    this.saves[this.savedDigest] = this.current.activeSpeakers.map(({ id, name }) => ({ id, name }));
    this.#store();
  }

  #load({ original, log, position, saves, savedDigest }) {
    Object.assign(this, { original, log, position, saves, savedDigest });
    [this.#edits, this.#versions] = [[], [Result.parse(original)]];
    this.#replay(log.slice(0, position));
  }

  // A second assignment of a turn replaces the first, which may have merged it with that speaker's other speech.
  #amendAssignment(edit) {
    if (edit.type !== "assign" || edit.rows.length > 1) return edit;
    const [row] = edit.rows;
    const earlier = this.#edits.findLast(({ type, rows }) => type === "assign" && !compareTimes(rows[0], row));
    if (earlier?.rows.length !== 1 || earlier.target.id !== row.speaker || edit.target.id === row.speaker) return edit;
    const revocation = { revokes: earlier.serial };
    return edit.target.id === earlier.rows[0].speaker ? revocation : { ...edit, rows: earlier.rows, ...revocation };
  }

  #append(entry) {
    const log = [...this.log.slice(0, this.position), { ...entry, serial: this.position }];
    this.#replay(log);
    Object.assign(this, { log, position: log.length });
    this.#store();
  }

  // Only the edits after the first difference are applied. If one fails, nothing changes.
  #replay(log) {
    const revoked = new Set(log.map((entry) => entry.revokes));
    const edits = log.filter((entry) => entry.type && !revoked.has(entry.serial));
    let count = 0;
    while (count < edits.length && edits[count] === this.#edits[count]) count += 1;
    const versions = this.#versions.slice(0, count + 1);
    for (const edit of edits.slice(count)) versions.push(applyEdit(versions.at(-1), edit));
    [this.#edits, this.#versions, this.current] = [edits, versions, versions.at(-1)];
  }

  #store() {
    this.isStored = this.key !== null && writeStorage(this.key, this);
  }
}

function readStorage(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

// Returns false if storage is forbidden or full. The page then asks before it closes.
function writeStorage(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
