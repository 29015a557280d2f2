// The browser side of the iteration explorer; explorer.py describes the protocol.
// Strings from the server reach the DOM only as text nodes or attribute values.

const PLAY_INTERVAL_MS = 1100;
const POLL_INTERVAL_MS = 1000; // also the pause after which the curve against ε is started
const TABLE_PAGE_ROW_COUNT = 30;
const MAX_CACHED_STAGES = 24;
const TOOLBAR_WIDTH = 30;
const KEY_CONSUMERS =
  "input:not([type=checkbox]), select, textarea, audio, [role=slider], [role=combobox], " +
  "[role=radio], [role=radiogroup], [role=listbox], [role=menu], [contenteditable=true]";
const STAGE_TITLES = {
  Descriptors: "The descriptors that this iteration starts with",
  Drawn: "Random combinations, and how well each separates the emotions",
  Threshold: "Only the combinations that reach α go on",
  Combinations: "Each kept combination becomes a few components",
  Classifiers: "Confusion matrix: a classifier learns from the components",
  SHAP: "What the classifier relied on",
  Importance: "What the classifier relied on, for all emotions",
  "Kept and dropped": "Each descriptor's rank, until it is dropped",
};

let plotlyPromise;

/** Load plotly.js from the relative URL `fileName`, once per document. */
function loadPlotly(fileName) {
  plotlyPromise ??= new Promise((resolve, reject) => {
    const script = createElement("script", { src: fileName });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      plotlyPromise = undefined;
      reject(new Error(`Could not load ${fileName}. Reload the page.`));
    };
    document.head.append(script);
  });
  return plotlyPromise;
}

/** Create an element with DOM `properties` and `children`, which are nodes or plain text. */
function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function clamp(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

/** Return the cache key of `request`, without the options that its view ignores. */
function getStageKey({ view, combination, emotion, components }) {
  const options = {
    Combinations: [combination],
    SHAP: [emotion, components],
    Importance: [components],
  };
  return JSON.stringify([view, options[view]]);
}

/** A Plotly figure with a caption, which is updated in place. */
class FigureBlock {
  constructor(explorer, name, action) {
    this.explorer = explorer;
    this.name = name;
    this.action = action;
    this.plot = createElement("div", { className: "plot", role: "figure" });
    this.caption = createElement("p", { className: "caption" });
    this.element = createElement("div", { className: `block ${name}` }, this.plot, this.caption);
    this.band = createElement("div", { className: "band", hidden: true });
    this.element.append(this.band);
    this.element.dataset.figure = name;
    this.plot.onmouseover = ({ target }) => {
      const identifiers = this.figure?.layout.meta?.identifiers ?? {};
      const label = target.closest(".ytick")?.textContent;
      this.plot.title = Object.hasOwn(identifiers, label) ? identifiers[label] : "";
    };
  }

  /** Shade the x range of `shape`, if any. An overlay moves without redrawing the figure. */
  highlight(shape) {
    const layout = this.figure && this.plot._fullLayout;
    this.band.hidden = !(shape && layout);
    if (this.band.hidden) return;
    const { xaxis, yaxis } = layout;
    Object.assign(this.band.style, {
      left: `${xaxis._offset + xaxis.l2p(shape.x0)}px`,
      width: `${xaxis.l2p(shape.x1) - xaxis.l2p(shape.x0)}px`,
      top: `${yaxis._offset}px`,
      height: `${yaxis._length}px`,
    });
  }

  /** Draw `figure`, and shade the iteration of `highlightShape` if that is given. */
  draw(figure, caption, highlightShape) {
    this.drawFigure(figure, caption);
    this.highlight(highlightShape);
  }

  drawFigure(figure, caption) {
    const { plotly, theme, data } = this.explorer;
    this.caption.textContent = caption;
    this.plot.ariaLabel = caption;
    const { clientWidth: width, clientHeight: height } = this.plot;
    const appearance = JSON.stringify([width, height, theme, data.imageOptions]);
    if (!figure) this.destroy();
    if (!figure || (figure === this.figure && appearance === this.appearance)) return;
    const isFirstDraw = !this.figure;
    this.figure = figure;
    this.appearance = appearance;

    const axis = { gridcolor: theme.grid, linecolor: theme.grid, title: { font: { size: 13 } } };
    const layout = {
      ...structuredClone(figure.layout),
      width,
      height,
      template: { layout: { xaxis: axis, yaxis: axis } },
      font: { family: theme.font, color: theme.text, size: 13 },
      paper_bgcolor: theme.background,
      plot_bgcolor: theme.background,
      modebar: { orientation: "v", color: theme.grid, activecolor: theme.text },
    };
    layout.margin.r = Math.max(layout.margin.r, TOOLBAR_WIDTH);
    layout.legend = { font: { size: 12 }, bgcolor: "rgba(0,0,0,0)", ...layout.legend };
    const buttons = this.action === "clip" ? ["zoom2d", "lasso2d", "resetScale2d"] : [];
    plotly.react(this.plot, figure.data, layout, {
      displaylogo: false,
      showTips: false,
      modeBarButtons: [["toImage", ...buttons]],
      toImageButtonOptions: { ...data.imageOptions, filename: this.name },
    });
    if (!isFirstDraw) return;
    this.plot.on("plotly_click", ({ points }) => this.explorer.handleClick(this, points[0]));
    this.plot.on("plotly_selected", (event) => {
      if (event?.points.length) this.explorer.selectClips(event.points);
    });
  }

  destroy() {
    if (this.figure) this.explorer.plotly.purge(this.plot);
    this.figure = undefined;
  }
}

/** A searchable table with downloads. Rows are added as it scrolls. */
class TableBlock {
  constructor(explorer, name, action) {
    this.explorer = explorer;
    this.action = action;
    this.search = createElement("input", {
      type: "search",
      placeholder: "Filter",
      ariaLabel: "Filter rows",
      oninput: () => this.resetRows(),
    });
    const downloads = ["CSV", "LaTeX"].map((format) =>
      createElement("button", { onclick: () => explorer.requestDownload(name, format) }, format),
    );
    this.header = createElement("tr");
    this.body = createElement("tbody");
    const table = createElement("table", {}, createElement("thead", {}, this.header), this.body);
    this.scroller = createElement("div", { className: "table-rows", tabIndex: 0 }, table);
    this.scroller.onscroll = () => {
      const { scrollTop, clientHeight, scrollHeight } = this.scroller;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.appendRows();
    };
    const tools = createElement("div", { className: "table-tools" }, this.search, ...downloads);
    this.caption = createElement("p", { className: "caption" });
    const frame = createElement("div", { className: "table" }, tools, this.scroller);
    this.element = createElement("div", { className: "block" }, frame, this.caption);
    this.element.dataset.table = name;
  }

  draw(table, caption) {
    this.caption.textContent = caption;
    if (table === this.table) return;
    this.table = table;
    this.header.replaceChildren(
      ...table.headers.map((text) =>
        createElement("th", { className: text.length === 1 ? "symbol" : "" }, text),
      ),
    );
    this.resetRows();
  }

  resetRows() {
    const { rows, tooltips } = this.table;
    const query = this.search.value.toLowerCase();
    this.indices = [...rows.keys()].filter(
      (index) => !query || `${rows[index]} ${tooltips[index]}`.toLowerCase().includes(query),
    );
    this.body.replaceChildren();
    this.appendRows();
  }

  appendRows() {
    const { rows, tooltips, keys } = this.table;
    const start = this.body.childElementCount;
    for (const index of this.indices.slice(start, start + TABLE_PAGE_ROW_COUNT)) {
      const cells = rows[index].map((value) => createElement("td", {}, String(value)));
      const row = createElement("tr", { title: tooltips[index] }, ...cells);
      if (this.action) {
        row.tabIndex = 0;
        row.onclick = () => this.explorer.handleClick(this, { customdata: keys[index] });
        row.onkeydown = ({ key }) => key === "Enter" && row.click();
      }
      this.body.append(row);
    }
  }

  destroy() {}
}

/** The stepper, overview, flow and open stage. It owns their query parameters. */
class Explorer {
  stages = new Map();
  blocks = new Map();
  listeners = new AbortController();
  pathname = location.pathname;

  constructor(parentElement) {
    this.buildElements();
    parentElement.append(this.root);
    const options = { signal: this.listeners.signal };
    addEventListener("keydown", (event) => this.handleKey(event), options);
    addEventListener("popstate", () => this.restoreFromUrl(), options);
    // Streamlit rewrites the query string from its own copy, which lacks the latest position.
    window.navigation?.addEventListener(
      "currententrychange",
      ({ navigationType }) => navigationType !== "traverse" && this.scheduleDraw(),
      options,
    );
    this.resizeObserver = new ResizeObserver(() => this.scheduleDraw());
    this.resizeObserver.observe(this.root);
  }

  buildElements() {
    const createButton = (text, title, onclick) => createElement("button", { title, onclick }, text);
    this.backButton = createButton("Back", "Left arrow key", () => this.step(-1));
    this.nextButton = createButton("Next", "Right arrow key", () => this.step(1));
    this.playButton = createButton("Play", "Step through all iterations", () => this.togglePlay());
    this.playButton.className = "play";
    this.stepButtons = [this.backButton, this.playButton, this.nextButton];
    this.positionLabel = createElement("span", { className: "position", role: "status" });
    this.scoreLine = createElement("p", {
      title: "UAR is the average share of each emotion's clips that got the right label.",
    });
    this.changeLine = createElement("p", { className: "caption change" });
    this.overview = new FigureBlock(this, "overview", "iteration");
    this.flow = createElement("div", { className: "flow", role: "tablist" });
    this.stageTitle = createElement("strong");

    this.combinationInput = createElement("input", {
      type: "number",
      min: 1,
      ariaLabel: "Combination",
      oninput: ({ target }) => {
        const combination = clamp(Math.round(target.valueAsNumber), 1, Number(target.max));
        if (combination) this.navigate({ combination });
      },
      onblur: () => this.scheduleDraw(),
    });
    this.combinationText = createElement("span");
    this.emotionSelect = createElement("select", {
      ariaLabel: "Emotion",
      onchange: ({ target }) => this.navigate({ emotion: target.value }),
    });
    this.componentsSwitch = createElement("input", {
      type: "checkbox",
      role: "switch",
      onchange: ({ target }) => this.navigate({ components: target.checked }),
    });
    this.allEmotionsSwitch = createElement("input", {
      type: "checkbox",
      role: "switch",
      onchange: ({ target }) => this.navigate({ view: target.checked ? "Importance" : "SHAP" }),
    });
    const createLabel = (...children) => createElement("label", {}, ...children);
    this.controls = [
      [["Combinations"], createLabel("Combination", this.combinationInput, this.combinationText)],
      [["SHAP"], createLabel("Emotion", this.emotionSelect)],
      [["SHAP", "Importance"], createLabel(this.allEmotionsSwitch, "All emotions")],
      [["SHAP", "Importance"], createLabel(this.componentsSwitch, "Components")],
    ];
    this.stage = createElement("div", { className: "stage", role: "tabpanel" });
    this.notes = createElement("p", { className: "caption" });

    const createDiv = (className, ...children) => createElement("div", { className }, ...children);
    const stepper = createDiv("stepper", ...this.stepButtons, this.positionLabel);
    const scores = createDiv("scores", stepper, this.scoreLine, this.changeLine);
    this.root = createDiv(
      "explorer",
      createDiv("summary", scores, this.overview.element),
      this.flow,
      createDiv("controls", this.stageTitle, ...this.controls.map(([, label]) => label)),
      this.stage,
      this.notes,
    );
  }

  /** Take the `data` and callbacks of a script run. */
  update({ data, setStateValue, setTriggerValue }) {
    const previous = this.data;
    Object.assign(this, { data, setStateValue, setTriggerValue });
    if (data.version !== previous?.version) this.loadOutline(JSON.parse(data.outline));
    const key = getStageKey(data.request);
    if (!this.stages.has(key)) this.stages.set(key, JSON.parse(data.stage));
    if (this.stages.size > MAX_CACHED_STAGES) this.stages.delete(this.stages.keys().next().value);
    if (data.curve?.figure !== previous?.curve?.figure)
      this.curveFigure = data.curve?.figure && JSON.parse(data.curve.figure);
    if (data.download && data.download.id !== previous?.download?.id) this.saveFile(data.download);

    clearTimeout(this.pollTimer);
    if (this.isPreview && !data.curve)
      this.pollTimer = setTimeout(() => setTriggerValue("poll", Date.now()), POLL_INTERVAL_MS);
    loadPlotly(data.plotlyFile).then(
      (plotly) => {
        this.plotly = plotly;
        this.scheduleDraw();
      },
      (error) => this.stage.replaceChildren(error.message),
    );
    this.scheduleDraw();
  }

  loadOutline(outline) {
    this.outline = outline;
    this.stages.clear();
    this.requestedKey = undefined;
    if (this.isPreview) this.stopPlaying();
    // `this.runId` is unset if the component was mounted during a preview.
    const isOtherRun = this.runId && outline.runId && outline.runId !== this.runId;
    if (!this.position || this.isRestoring) this.readUrl();
    else if (isOtherRun) Object.assign(this.position, { iteration: undefined, combination: 1 });
    if (!outline.emotions.includes(this.position.emotion))
      this.position.emotion = this.data.request.emotion;
    this.runId = outline.runId || this.runId;
    this.emotionSelect.replaceChildren(...outline.emotions.map((name) => new Option(name, name)));
    if (this.flow.childElementCount) return;
    this.flow.append(
      ...outline.stages.map((view) => {
        const onclick = () => this.navigate({ view });
        const tab = createElement("button", { role: "tab", title: STAGE_TITLES[view], onclick });
        tab.append(createElement("b"), " ", createElement("span"));
        return tab;
      }),
    );
  }

  get isPreview() {
    return !this.outline.runId;
  }

  /** The number of the iteration shown: the chosen one, or else the model or the latest. */
  get iteration() {
    const { iterations, best } = this.outline;
    return clamp(this.position.iteration ?? (best || iterations.length), 1, iterations.length);
  }

  readUrl() {
    const parameters = new URLSearchParams(location.search);
    const { views, defaultView, emotions } = this.outline;
    const readNumber = (name) => {
      const text = parameters.get(name) ?? "";
      return /^\d{1,9}$/.test(text) ? Math.max(Number(text), 1) : undefined;
    };
    const view = parameters.get("view");
    const emotion = parameters.get("emotion");
    this.position = {
      iteration: readNumber("iteration"),
      combination: readNumber("combination") ?? 1,
      view: Object.hasOwn(views, view) ? view : defaultView,
      emotion: emotions.includes(emotion) ? emotion : this.data.request.emotion,
      components: parameters.get("components") === "true",
    };
    this.isRestoring = false;
  }

  restoreFromUrl() {
    if (location.pathname !== this.pathname) return;
    this.stopPlaying();
    this.readUrl();
    // The entry may belong to another run, whose outline arrives later.
    const runId = new URLSearchParams(location.search).get("run");
    this.isRestoring = Boolean(runId) && runId !== this.runId;
    this.scheduleDraw();
  }

  /** Put the position in the URL with the history method `method`, if it is not there. */
  writeUrl(method) {
    if (location.pathname !== this.pathname || this.isRestoring) return;
    const url = new URL(location);
    const { view, combination, emotion, components } = this.position;
    const isShap = this.outline.views[view] === "SHAP";
    // A running job has no default iteration to link to, and a preview has none of its own.
    const hasDefault = this.outline.best && !this.isPreview;
    const values = {
      iteration: hasDefault ? this.iteration : this.position.iteration,
      combination,
      view,
      emotion: isShap && emotion,
      components: isShap && components,
    };
    for (const [name, value] of Object.entries(values)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    if (url.href !== location.href) history[method](history.state, "", url);
  }

  navigate(changes, method = "pushState") {
    if (changes.view) this.closePlayer();
    Object.assign(this.position, changes);
    this.isRestoring = false;
    this.writeUrl(method);
    this.scheduleDraw();
  }

  showIteration(number, method) {
    const iteration = clamp(number, 1, this.outline.iterations.length);
    if (!this.isPreview && iteration !== this.iteration) this.navigate({ iteration }, method);
  }

  step(offset) {
    this.stopPlaying();
    this.showIteration(this.iteration + offset);
  }

  togglePlay() {
    if (this.playTimer) return this.stopPlaying();
    const getCount = () => this.outline.iterations.length;
    const isAtEnd = this.iteration === getCount() || this.position.iteration === undefined;
    this.showIteration(isAtEnd ? 1 : this.iteration + 1);
    this.playButton.textContent = "Pause";
    this.playTimer = setInterval(() => {
      this.showIteration(this.iteration + 1, "replaceState");
      if (this.iteration === getCount()) this.stopPlaying();
    }, PLAY_INTERVAL_MS);
  }

  stopPlaying() {
    clearInterval(this.playTimer);
    this.playTimer = undefined;
    this.playButton.textContent = "Play";
  }

  handleKey(event) {
    const offset = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!offset || hasModifier || event.target.closest?.(KEY_CONSUMERS)) return;
    event.preventDefault();
    this.step(offset);
  }

  /** Act on a click on `point`, a Plotly point or a table row, in `block`. */
  handleClick(block, point) {
    switch (block.action) {
      case "iteration":
        this.stopPlaying();
        return this.showIteration(Math.round(point.x));
      case "combination":
        return this.navigate({ view: "Combinations", combination: point.customdata });
      case "clip":
        return this.selectClips([point]);
      case "cell":
        this.plotly.restyle(block.plot, { selectedpoints: [[point.pointIndex]] }, point.curveNumber);
        return this.setTriggerValue("selection", {
          cell: point.customdata,
          iteration: this.iteration,
        });
      case "descriptor":
        return this.followDescriptor(point.customdata);
    }
  }

  selectClips(points) {
    const rows = points.filter((point) => point.customdata).map((point) => point.customdata[0]);
    if (rows.length) this.setTriggerValue("selection", { rows });
  }

  closePlayer() {
    if (document.querySelector(".st-key-clip-player"))
      this.setTriggerValue("selection", { rows: [] });
  }

  /** Copy the line of the descriptor `column` into the rank chart's last trace. */
  followDescriptor(column) {
    const stage = this.stages.get(getStageKey(this.position));
    if (!stage?.sharedFigure) return;
    const { data, layout } = stage.sharedFigure;
    const lines = data.slice(0, -1);
    const line = lines.find((trace) => trace.customdata.includes(column));
    if (!line) return;
    const start = line.customdata.indexOf(column);
    const stop = line.customdata.lastIndexOf(column) + 1;
    const highlight = {
      ...data.at(-1),
      x: line.x.slice(start, stop),
      y: line.y.slice(start, stop),
      line: { ...data.at(-1).line, color: this.theme.text },
    };
    const annotations = layout.annotations.map((note) => ({ ...note, text: line.text[start] }));
    stage.sharedFigure = { data: [...lines, highlight], layout: { ...layout, annotations } };
    this.scheduleDraw();
  }

  requestDownload(name, format) {
    const event = { ...this.position, iteration: this.iteration, name, format, id: Date.now() };
    this.setTriggerValue("download", event);
  }

  saveFile({ fileName, content }) {
    const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes]));
    createElement("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** Draw in the next frame. Several presses within a frame all count, and are drawn once. */
  scheduleDraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      this.draw();
    });
  }

  draw() {
    this.writeUrl("replaceState");
    this.readTheme();
    const summary = this.outline.iterations[this.iteration - 1];
    this.drawSummary(summary);
    this.drawControls(summary);

    const key = getStageKey(this.position);
    const stage = this.stages.get(key);
    this.stage.ariaBusy = String(!stage);
    // The server also learns of a cached stage, so that the next preview or iteration comes with it.
    if (key !== (this.requestedKey ?? getStageKey(this.data.request))) {
      this.requestedKey = key;
      const { iteration, ...request } = this.position;
      this.setStateValue("request", request);
    }
    if (!this.plotly) return;
    if (stage) this.drawStage(stage, summary.highlight);
    if (this.isPreview) {
      this.overview.draw(this.curveFigure, this.data.curve?.caption ?? "Trying other values of ε…");
    } else {
      this.overview.draw(this.outline.overview, this.outline.overviewCaption, summary.highlight);
    }
    if (stage) this.root.dataset.drawn = `${this.data.version} ${this.iteration} ${key}`;
  }

  readTheme() {
    const style = getComputedStyle(this.root);
    const background = style.getPropertyValue("--st-background-color").trim();
    if (background !== this.theme?.background)
      document.body.style.setProperty("--explorer-background", background);
    this.theme = {
      background,
      text: style.getPropertyValue("--st-text-color").trim(),
      font: style.fontFamily,
      grid: "rgba(128, 134, 140, 0.3)",
    };
  }

  drawSummary(summary) {
    const { iterations, best, heldOut, protocol, validation, notes } = this.outline;
    this.root.classList.toggle("preview", this.isPreview);
    for (const button of this.stepButtons) button.hidden = this.isPreview;
    this.backButton.ariaDisabled = String(this.iteration === 1);
    this.nextButton.ariaDisabled = String(this.iteration === iterations.length);
    const label = this.isPreview
      ? "Preview of iteration 1, not a run"
      : `Iteration ${this.iteration} of ${iterations.length}${this.iteration === best ? " ★" : ""}`;
    if (label !== this.positionLabel.textContent) this.positionLabel.textContent = label;
    this.scoreLine.replaceChildren(createElement("b", {}, summary.score), " in this iteration.");
    if (heldOut) {
      const score = createElement("b", {}, heldOut);
      this.scoreLine.append(createElement("br"), score, protocol);
    }
    this.changeLine.replaceChildren(
      ...summary.change.map(([text, title]) =>
        title ? createElement("abbr", { title }, text) : text,
      ),
    );
    const warning = "Validation guides the loop, so quote the held-out score, whose clips have no say in it.";
    this.notes.textContent = [warning, validation, ...notes].join(" ");
  }

  drawControls({ flow, sigmas }) {
    const { view, emotion, components } = this.position;
    [...this.flow.children].forEach((tab, index) => {
      [tab.firstChild.textContent, tab.lastChild.textContent] = flow[index];
      tab.ariaSelected = String(this.outline.stages[index] === this.outline.views[view]);
    });
    this.stageTitle.textContent = STAGE_TITLES[view];
    for (const [views, label] of this.controls) label.hidden = !views.includes(view);
    this.allEmotionsSwitch.checked = view === "Importance";
    const combination = Math.min(this.position.combination, sigmas.length);
    this.combinationInput.max = sigmas.length;
    if (document.activeElement !== this.combinationInput) this.combinationInput.value = combination;
    this.combinationText.textContent = `of ${sigmas.length} (σ = ${sigmas[combination - 1]})`;
    this.emotionSelect.value = emotion;
    this.componentsSwitch.checked = components;
  }

  drawStage(stage, highlight) {
    const descriptions = stage.iterations[this.iteration - 1];
    if (String(descriptions.map(({ name }) => name)) !== String([...this.blocks.keys()])) {
      for (const block of this.blocks.values()) block.destroy();
      this.blocks.clear();
      for (const { name, action, weight, table } of descriptions) {
        const block = new (table ? TableBlock : FigureBlock)(this, name, action);
        block.element.style.flexGrow = weight;
        this.blocks.set(name, block);
      }
      this.stage.replaceChildren(...[...this.blocks.values()].map(({ element }) => element));
    }
    for (const { name, caption, table, figure } of descriptions) {
      const content = table ?? figure;
      this.blocks.get(name).draw(content ?? stage.sharedFigure, caption, !content && highlight);
    }
  }

  destroy() {
    this.listeners.abort();
    this.resizeObserver.disconnect();
    this.stopPlaying();
    clearTimeout(this.pollTimer);
    cancelAnimationFrame(this.frame);
    this.scheduleDraw = () => {};
    for (const block of [this.overview, ...this.blocks.values()]) block.destroy();
    this.root.remove();
  }
}

const explorers = new WeakMap();

export default function renderExplorer(component) {
  const { parentElement } = component;
  if (!explorers.has(parentElement)) explorers.set(parentElement, new Explorer(parentElement));
  explorers.get(parentElement).update(component);
  return () => {
    explorers.get(parentElement)?.destroy();
    explorers.delete(parentElement);
  };
}
