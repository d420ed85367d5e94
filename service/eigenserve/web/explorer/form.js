// Where new rows come from: pasted text or a file, never both. Only the one on show is ever sent.
const NAMED_COLUMNS = 4;

class RowsForm {
  // `place(source, fillGaps, signal)` does the work. A source has a `name`, a `suffix` and a `body`.
  constructor(place) {
    Object.assign(this, { place, file: null, running: null });
    $("form").onsubmit = (event) => {
      event.preventDefault();
      if (!this.running) this.run(() => this.file ?? this.pasted());
    };
    $("rows").onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && $("form").requestSubmit();
    $("example").onclick = () => this.tryExamples();
    $("cancel").onclick = () => this.stop();
    $("remove-file").onclick = () => {
      this.stop();
      this.hold(null);
      fill($("problem"));
      $("rows").focus();
    };
    this.listenForFiles();
  }

  describe({ columns, width, limits, settings }, { examples, suffixes }) {
    Object.assign(this, { examples, suffixes, mostBytes: limits.max_body_bytes });
    $("file").accept = suffixes.join(",");
    const more = width > NAMED_COLUMNS ? ` and ${count(width - NAMED_COLUMNS)} more` : "";
    if (settings.input && settings.input !== "rows") {
      const links = settings.input === "distances" ? "distances" : "edges";
      fill($("expects"), `Each row needs its ${links} to training rows: a list of source, target and value, or a matrix with a column for each.`);
      return;
    }
    const needs = columns ? `${columns.slice(0, NAMED_COLUMNS).map((name) => shortened(name, 30)).join(", ")}${more}` : counted(width, "number");
    const whole = columns && (more || columns.some((name) => name.length > 30));
    fill($("expects"), whole
      ? el("details", {}, el("summary", {}, `Each row needs ${needs}.`), el("p", { className: "scroll" }, columns.join(", ")))
      : `Each row needs ${needs}.`);
  }

  listenForFiles() {
    $("choose-file").onclick = () => $("file").click();
    $("file").onchange = () => {
      this.take($("file").files[0]);
      $("file").value = ""; // or choosing a corrected file of the same name would be no change
    };
    for (const type of ["dragover", "dragleave", "drop"]) {
      $("form").addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        $("form").classList.toggle("dropping", type === "dragover");
        if (type === "drop") this.take(event.dataTransfer.files[0]);
      });
    }
  }

  // The bytes are kept, because a browser will not read a file again once it has changed on disk.
  take(file) {
    if (!file) return;
    this.run(async () => {
      const suffix = this.suffixes.find((each) => file.name.toLowerCase().endsWith(each));
      if (!suffix) throw new Error(`${file.name} cannot be read here. Save it as one of ${this.suffixes.join(", ")}.`);
      this.requireSmall(file);
      this.hold({ name: file.name, suffix, body: await file.arrayBuffer() });
      return this.file;
    });
  }

  hold(file) {
    this.file = file;
    fill($("file-name"), file?.name);
    [$("chosen-file").hidden, $("rows").hidden] = [!file, Boolean(file)];
  }

  pasted() {
    if (!$("rows").value.trim()) throw new Error("Paste some rows, or choose a file.");
    const body = new Blob([$("rows").value]);
    this.requireSmall(body);
    return { name: null, suffix: ".txt", body };
  }

  requireSmall({ size }) {
    if (size > this.mostBytes) throw new Error(`This server takes up to ${number(this.mostBytes / 2 ** 20)} MB at once. Send fewer rows.`);
  }

  tryExamples() {
    this.hold(null);
    $("rows").value = `[${this.examples.map((row) => JSON.stringify(row)).join(",\n ")}]`;
    this.run(() => this.pasted());
  }

  // A later run replaces an earlier one, whose answer or failure is then never shown.
  async run(getSource) {
    this.stop();
    const running = this.running = new AbortController();
    fill($("problem"));
    try {
      const source = await getSource();
      running.signal.throwIfAborted();
      this.showBusy(`Placing ${source.name ?? "the rows"}…`);
      await this.place(source, $("fill").checked, running.signal);
    } catch (error) {
      if (!running.signal.aborted) fill($("problem"), el("b", {}, "Not placed. "), error.message);
    }
    if (this.running === running) this.stop();
  }

  stop() {
    this.running?.abort();
    this.running = null;
    this.showBusy(null);
  }

  showBusy(text) {
    fill($("busy-with"), text);
    $("busy").hidden = !text;
    $("place").ariaDisabled = Boolean(text);
  }
}
