"""Opens every kind of report in headless Chromium, and traces in Chromium's own trace reader."""

import html
import json
import math
import re
import shutil
from itertools import combinations

from binary import TINY, BinaryTest, needs

LARGEST = ["--model", "llama-3.1-405b", "--card", "ascend-910c", "--cards", "16384", "--tp", "8", "--sp", "--pp", "16"]
FAULTY = [*TINY, "--steps", "6", "--dtype", "fp16", "--set", "faults=[{kind: nan_gradient, step: 4}]"]
FAULTY += ["--set", "recovery.on_nan=rollback", "--set", "checkpoint.every=2"]
SHARED_SECTIONS = ["Where the memory goes", "Where the time goes", "What the links carry", "The scenario"]

# For each figure, the share of its pixels that have a colour, or for a diagram its count of shapes.
INK = """return Array.from(document.querySelectorAll('figure'), (figure) => {
  const canvas = figure.querySelector('canvas');
  if (!canvas) return figure.querySelectorAll('path').length;
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  let coloured = 0;
  for (let at = 0; at < data.length; at += 4) coloured += Math.abs(data[at] - data[at + 2]) > 40;
  return coloured / (data.length / 4);
})"""

# Notes on each canvas the text that it shows, which cannot be read back from its pixels.
NOTE_TEXT = """const {fillText, scale} = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.scale = function(...factors) {
  this.canvas.texts = [];  // each drawing starts by scaling to the screen
  scale.apply(this, factors);
};
CanvasRenderingContext2D.prototype.fillText = function(text, x, y, ...rest) {
  this.canvas.texts.push({text, x, y, align: this.textAlign, width: this.measureText(text).width});
  fillText.call(this, text, x, y, ...rest);
};"""
TEXTS = "return Array.from(document.querySelectorAll('canvas'), (canvas) => canvas.texts)"
SHOW_ALONE = """const figure = document.createElement('figure');
figure.innerHTML = '<figcaption>A chart</figcaption><script type="application/json"></script>';
figure.lastChild.textContent = arguments[0];
document.querySelector('main').replaceChildren(figure);
drawFigures();"""
PIXEL_AT = """const [x, y] = Array.from(arguments, (px) => px * devicePixelRatio);
return Array.from(document.querySelector('canvas').getContext('2d').getImageData(x, y, 1, 1).data)"""
BLUE, ORANGE = "#0072b2", "#e69f00"

# The engine behind the Performance panel of Chromium's developer tools.
READ_TRACE = """const [text, done] = arguments;
import('./models/trace/trace.js').then(async (engine) => {
  const model = engine.TraceModel.Model.createWithAllHandlers();
  await model.parse(JSON.parse(text).traceEvents);
  const {Meta, Renderer} = model.parsedTrace().data;
  const threadsOf = (process) => Array.from(process.threads.values()).filter((thread) => thread.entries.length);
  done({
    end_s: Meta.traceBounds.max / 1e6,
    names: Array.from(Meta.processNames.values(), (event) => event.args.name),
    depths: Array.from(Renderer.processes.values(), (process) =>
      Object.fromEntries(threadsOf(process).map((thread) => [thread.name, thread.tree.maxDepth]))),
  });
}).catch((error) => done(String(error)));"""


def series(name, points, stroke="line", colour=BLUE):
    return {"name": name, "colour": colour, "stroke": stroke, "points": points}


def plot(*all_series, x="fitted", y="fitted", marks=()):
    axes = {"x": {"title": "across", "scale": x}, "y": {"title": "up", "scale": y}}
    return {"kind": "plot", "height": 300, **axes, "series": all_series, "marks": marks}


def lanes(forward, backward, end=100):
    groups = [("forward", BLUE, forward), ("backward", ORANGE, backward)]
    return {
        "kind": "lanes",
        "axis": "across",
        "unit": "ms",
        "rows": ["first", "second"],
        "names": ["matmul", "layer 3", "<b>norm</b>"],
        "groups": [{"name": name, "colour": colour, "slices": slices} for name, colour, slices in groups],
        "views": [{"name": "Whole", "from": 0, "to": end}, {"name": "Start", "from": 0, "to": 10}],
    }


class BrowserTest(BinaryTest):
    @classmethod
    def setUpClass(cls):
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        for flag in ["headless=new", "no-sandbox", "window-size=1280,800", "disable-background-networking"]:
            options.add_argument("--" + flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)
        cls.browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": NOTE_TEXT})

    def text_of(self, selector):
        return self.browser.execute_script(
            "return Array.from(document.querySelectorAll(arguments[0]), (each) => each.textContent)", selector
        )

    def visit(self, url):
        self.browser.get("about:blank")
        for log in ["browser", "performance"]:
            self.browser.get_log(log)
        self.browser.get(url)

    def wait_until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 120, poll_frequency=0.1).until(lambda _: condition())


@needs("chromium", "chromedriver")
class Drawing(BrowserTest):
    """Gives a report's scripts charts whose picture is known, and reads it as a user does: by the axes."""

    def setUp(self):
        self.page = self.new_folder() / "report.html"
        self.output("estimate", *TINY, "--report", self.page)
        self.visit(self.page.as_uri())

    def tearDown(self):
        # Not warnings: reading pixels back earns one.
        self.assertEqual([entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"], [])

    def show(self, spec):
        self.browser.execute_script(SHOW_ALONE, json.dumps(spec))

    def texts(self, align):
        return [each for each in self.browser.execute_script(TEXTS)[0] if each["align"] == align]

    def x_ticks(self):
        return {each["text"]: each["x"] for each in self.texts("center") if each["text"] not in ("across", "up")}

    def y_ticks(self):
        return {each["text"]: each["y"] for each in self.texts("right")}

    def colour_at(self, x_px, y_px):
        """Which series' colour covers that pixel, give or take a smoothed edge."""
        *pixel, opacity = self.browser.execute_script(PIXEL_AT, x_px, y_px)
        near = (colour for colour in (BLUE, ORANGE) if math.dist(pixel, bytes.fromhex(colour[1:])) < 60)
        return next(near, None) if opacity > 200 else None

    def mouse(self, kind, x_px, y_px, button="left"):
        box = self.browser.execute_script("return document.querySelector('canvas').getBoundingClientRect()")
        event = {"type": "mouse" + kind, "x": box["x"] + x_px, "y": box["y"] + y_px, "button": button}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def tooltip_at(self, x_px, y_px):
        self.mouse("Moved", x_px, y_px, button="none")
        return self.text_of("[role=tooltip]:not([hidden]) > *")

    def drag(self, from_px, to_px, y_px):
        for kind, x_px in [("Pressed", from_px), ("Moved", to_px), ("Released", to_px)]:
            self.mouse(kind, x_px, y_px)

    def press(self, name):
        self.browser.find_element("xpath", f"//button[.='{name}']").click()

    def test_a_line_passes_through_its_points_and_breaks_at_a_gap(self):
        points = [[1, 10], [2, 30], [3, None], [4, 30], [5, 20]]
        self.show(plot(series("loss", points), x="whole_numbers", y="from_zero"))
        x, y = self.x_ticks(), self.y_ticks()
        self.assertEqual(list(x), ["1", "2", "3", "4", "5"])
        self.assertEqual(list(y), ["0", "5", "10", "15", "20", "25", "30"])
        self.assertEqual(self.colour_at(x["5"], y["20"]), BLUE)
        self.assertEqual(self.colour_at((x["1"] + x["2"]) / 2, y["20"]), BLUE)
        self.assertIsNone(self.colour_at(x["3"], y["30"]))
        self.assertEqual(self.tooltip_at(x["2"] + 40, y["5"]), ["across: 2", "loss: 30"])
        self.assertEqual(self.tooltip_at(x["2"], -30), [])
        self.assertEqual(self.browser.find_element("tag name", "canvas").accessible_name, "A chart")

    def test_dashes_and_marks(self):
        mark = {"x": 20, "label": "rollback", "colour": ORANGE}
        self.show(plot(series("budget", [[0, 1], [10, 1]], "dashed"), y="from_zero", marks=[mark]))
        x, y = self.x_ticks(), self.y_ticks()
        self.assertEqual({self.colour_at(x["2"] + px, y["1.0"]) for px in range(0, 14, 2)}, {BLUE, None})
        self.assertIn(ORANGE, {self.colour_at(x["20"], y["0.4"] + px) for px in range(6, 12)})
        (label,) = self.texts("left")
        self.assertEqual(label["text"], "rollback")
        self.assertLess(label["x"] + label["width"], x["20"])

    def test_a_logarithmic_axis_keeps_a_place_for_zero(self):
        self.show(plot(series("norm", [[1, 0.01], [2, 0], [3, 1], [4, 1000]]), x="whole_numbers", y="logarithmic"))
        x, y = self.x_ticks(), self.y_ticks()
        self.assertEqual(list(y), ["0", "0.01", "0.1", "1", "10", "100", "1,000"])
        self.assertAlmostEqual(y["0.01"] - y["0.1"], y["100"] - y["1,000"])
        self.assertEqual([self.colour_at(x["2"], y["0"]), self.colour_at(x["3"], y["1"])], [BLUE, BLUE])

    def test_degenerate_values_get_ticks_and_are_drawn(self):
        cases = [[], [None], [0], [7], [3, 3], [-2, -2], [0, 0], [-1, 1], [1, 1.000001], [1, 1 + 1e-15], [2, 13]]
        cases += [[1e-30, 1e30], [-1.7e308, 1.7e308], [5e-324, 1e-320], [1e300], [1e-9, 3e-9], [1e12, 1e12 + 1e6]]
        for scale in ["fitted", "from_zero", "logarithmic", "whole_numbers"]:
            for values in cases:
                with self.subTest(scale=scale, values=values):
                    self.show(plot(series("it", [[value, value] for value in values]), x=scale, y=scale))
                    for ticks in [self.x_ticks(), self.y_ticks()]:
                        numbers = [float(text.replace(",", "")) for text in ticks]
                        self.assertTrue(2 <= len(numbers) <= 20, ticks)
                        self.assertEqual(numbers, sorted(set(numbers)))
                    has_points = any(value is not None for value in values)
                    self.assertEqual(self.browser.execute_script(INK)[0] > 0, has_points)
        self.show(plot())
        self.show({"kind": "bars", "axis": "across", "rows": [], "parts": []})
        self.show(lanes([], [], end=0))

    def test_areas_stack_and_the_legend_takes_one_out(self):
        weights = series("weights", [[0, 10], [10, 10]], "area")
        self.show(plot(weights, series("buffers", [[0, 20], [10, 20]], "area", ORANGE), y="from_zero"))
        x, y = self.x_ticks(), self.y_ticks()
        self.assertEqual([self.colour_at(x["5"], y[tick]) for tick in ("5", "15", "25")], [BLUE, ORANGE, ORANGE])
        self.assertEqual(self.tooltip_at(x["1"], y["5"]), ["across: 0", "weights: 10", "buffers: 20"])
        self.press("weights")
        self.assertEqual(self.text_of(".legend [aria-pressed=false]"), ["weights"])
        self.assertEqual(list(self.y_ticks())[-1], "20")
        self.assertEqual(self.colour_at(x["5"], self.y_ticks()["5"]), ORANGE)
        self.press("weights")
        self.assertEqual(self.y_ticks(), y)

    def test_labels_of_dots_keep_apart(self):
        crowd = [[5, 5, f"plan {number}"] for number in range(6)]
        self.show(plot(series("plans", [[0, 0, "low"], [0, 10, "<b>high</b>"], *crowd], "dots")))
        labels = self.texts("left")
        self.assertEqual(len(labels), 8)
        for a, b in combinations(sorted(labels, key=lambda label: label["x"]), 2):
            self.assertTrue(abs(a["y"] - b["y"]) >= 13 or a["x"] + a["width"] <= b["x"], (a, b))
        tooltip = self.tooltip_at(self.x_ticks()["0"] + 9, self.y_ticks()["10"] + 9)
        self.assertEqual(tooltip, ["across: 0", "<b>high</b>, plans: 10"])

    def test_bars(self):
        parts = [("compute", BLUE, [4, 2]), ("bubble", ORANGE, [5.5, 0])]
        parts = [{"name": name, "colour": colour, "values": values} for name, colour, values in parts]
        self.show({"kind": "bars", "axis": "across", "rows": ["first", "second"], "parts": parts})
        x, y = self.x_ticks(), self.y_ticks()
        self.assertEqual([self.colour_at(x["4"] + px, y["first"]) for px in (-2, 2)], [BLUE, ORANGE])
        self.assertEqual(self.tooltip_at(x["9"], y["first"]), ["first", "bubble: 5.5"])
        self.assertEqual(self.tooltip_at(x["3"], y["second"]), [])
        self.press("compute")
        self.assertEqual(self.colour_at(self.x_ticks()["0"] + 2, y["first"]), ORANGE)

    def test_lanes_zoom_and_name_their_slices(self):
        self.show(lanes([[0, 0, 30, 0, 1]], [[1, 44, 46.5, 2, 1], [1, 90, 90.001, 0, 1]]))
        x, y = self.x_ticks(), self.y_ticks()
        self.assertEqual(self.tooltip_at(x["20"], y["first"]), ["first", "matmul: 30 ms", "layer 3"])
        self.assertEqual(self.tooltip_at(x["90"] + 2, y["second"]), ["second", "matmul: 0.001 ms", "layer 3"])
        self.assertEqual(self.tooltip_at(x["20"], y["second"]), [])
        self.drag(x["50"] + 2, x["40"] - 2, y["first"])
        zoomed = self.x_ticks()
        self.assertEqual(list(zoomed), [str(tick) for tick in range(40, 51)])
        self.assertEqual([self.colour_at(zoomed["44"] + px, y["second"]) for px in (-2, 2)], [None, ORANGE])
        self.assertEqual(self.tooltip_at(zoomed["45"], y["second"])[1], "<b>norm</b>: 2.5 ms")
        self.assertEqual(self.text_of("[aria-pressed=true]"), ["backward"])
        self.drag(zoomed["45"], zoomed["45"] + 2, y["first"])
        self.assertEqual(self.x_ticks(), zoomed)
        self.press("backward")
        self.press("Whole")
        self.assertEqual(self.x_ticks(), x)
        self.assertEqual(self.text_of("[aria-pressed=true]"), ["Whole", "forward"])
        self.assertEqual(self.tooltip_at(x["90"], y["second"]), [])

    def test_a_chart_follows_the_size_and_density_of_the_screen(self):
        self.show(plot(series("loss", [[0, 0], [10, 10]])))
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        screen = {"width": 700, "height": 800, "deviceScaleFactor": 2, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        canvas = self.browser.find_element("tag name", "canvas")
        self.wait_until(lambda: canvas.get_property("width") == 2 * canvas.get_property("clientWidth") < 1400)
        self.assertEqual(self.colour_at(self.x_ticks()["4"], self.y_ticks()["4"]), BLUE)

    def test_a_report_in_the_frame_of_a_notebook_that_opens_later(self):
        self.output("plan", "--model", "llama-3.2-1b", "--cards", "2", "--report", self.page)  # for its wide table
        notebook = self.new_folder() / "notebook.html"
        source = html.escape(self.page.read_text())
        notebook.write_text(f'<iframe hidden sandbox="allow-scripts" width=700 height=700 srcdoc="{source}"></iframe>')
        self.visit(notebook.as_uri())
        self.browser.execute_script("document.querySelector('iframe').hidden = false")
        self.browser.switch_to.frame(0)
        self.wait_until(lambda: min(self.browser.execute_script(INK)) > 0.0002)
        self.assertFalse(self.browser.execute_script("return document.body.scrollWidth > innerWidth"))


@needs("chromium", "chromedriver")
class Browser(BrowserTest):
    def assert_sound(self, url):
        # Twice, so that a legend shows again what it hid.
        self.browser.execute_script("document.querySelectorAll('button').forEach((it) => [it.click(), it.click()])")
        self.assertEqual(self.browser.get_log("browser"), [])
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        requests = {
            each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"
        }
        self.assertEqual(requests, {url})
        self.assertGreater(min(self.browser.execute_script(INK)), 0.0002)
        self.assertFalse(self.browser.execute_script("return document.body.scrollWidth > innerWidth"))

    def open_report(self, *words, status=0):
        page = self.new_folder() / "report.html"
        self.output(*words, "--report", page, status=status)
        self.assertLess(page.stat().st_size, 5e6)
        self.visit(page.as_uri())
        self.assert_sound(page.as_uri())
        sections = self.text_of("h2")
        for section in SHARED_SECTIONS:
            self.assertTrue(any(title.startswith(section) for title in sections), section)
        self.assertIn("The bottleneck", self.text_of(".verdict")[0])
        return self.text_of(".verdict strong")[0], sections

    def test_estimate(self):
        verdict, _ = self.open_report("estimate", "llama2-70b-3d")
        estimate = self.document("estimate", "llama2-70b-3d")
        self.assertIn(f"{estimate['step_s']:.2f} s", verdict)
        device_gib = estimate["memory_bytes"]["device"] / 2**30
        self.assertIn(f"in use on the device{device_gib:.2f} GiB", self.text_of("dl div"))
        for texts in self.browser.execute_script(TEXTS):
            self.assertRegex(" ".join(each["text"] for each in texts), r"\((m?s), emulated\)")

    def test_estimate_that_does_not_fit(self):
        verdict, sections = self.open_report("estimate", "llama2-7b-zero3", "--zero", "0")
        self.assertEqual(verdict, "Does not fit under deepspeed.")
        self.assertIn("Why it runs out of memory", sections[0])

    def test_the_largest_scenario(self):
        self.open_report("estimate", *LARGEST, "--zero", "1")

    def test_run_with_a_fault(self):
        verdict, _ = self.open_report("run", *FAULTY)
        self.assertIn("Completed 6 steps", verdict)
        self.assertIn("Loss scale", self.text_of("figcaption"))
        marks = json.loads(self.text_of("figure script")[0])["marks"]
        self.assertEqual([(mark["x"], mark["label"]) for mark in marks], [(4, "nan_gradient"), (4, "rollback")])

    def test_a_miniature_is_labelled(self):
        _, sections = self.open_report("run", "llama2-7b-zero3", "--steps", "5")
        self.assertEqual(sections[0], "Training miniature, really trained")

    def test_run_that_fails(self):
        verdict, _ = self.open_report("run", "llama2-7b-zero3", "--zero", "0", status=3)
        self.assertIn("ran out of memory", verdict)

    def test_plan(self):
        self.open_report("plan", "--model", "llama-3-8b", "--cards", "8")
        self.open_report("plan", "--model", "llama-3-8b", "--compare", "a100-80g,ascend-910b3")
        verdict, _ = self.open_report("plan", "--model", "llama-2-70b", "--cards", "1", "--offload", "none", status=3)
        self.assertIn("No plan fits", verdict)

    def test_a_plan_shows_what_packing_gains(self):
        job = ["--model", "llama-3.2-1b", "--cards", "2", "--framework", "transformers"]
        self.open_report("plan", *job, "--set", "train.lengths={mean: 200, deviation: 150}")
        self.assertIn("With train.batching=pack", " ".join(self.text_of("p")))

    def test_drill(self):
        self.open_report("drill", *FAULTY, "--set", "strategies={careful: {on_nan: rollback}, cheap: {on_nan: skip}}")
        overlaid = json.loads(self.text_of("figure script")[1])["series"]
        self.assertEqual([series["name"] for series in overlaid], ["fault-free", "careful", "cheap"])
        self.open_report("drill", "llama2-7b-zero3", "--mtbf", "8h")

    def test_lessons(self):
        for name in ["first-update", "saturation", "rank-seeds", "hccs-pairs"]:
            page = self.new_folder() / "lesson.html"
            self.output("lesson", name, "--report", page)
            self.visit(page.as_uri())
            self.assert_sound(page.as_uri())
            self.assertIn("The evidence", self.text_of("h2"))

    def test_names_stay_text(self):
        name = "</script><img src=x onerror=alert(1)>&amp;<!--"
        card = self.new_folder() / "<b>卡&.yaml"
        link = {"name": name, "wiring": "mesh", "rate": "20 GB/s", "latency": "1 us"}
        card.write_text(json.dumps({"from": "ascend-910b3", "card_links": [link]}))
        self.open_report("drill", *FAULTY, "--card", card, "--set", "strategies=" + json.dumps({name: {}}))
        self.assertEqual(self.text_of("img, b"), [])
        self.assertEqual(self.text_of("td").count(name), 2)
        self.assertIn("<b>卡&", self.text_of("h1")[0])

    def test_the_scenario_at_the_bottom_reproduces_it(self):
        for words in [["run", *FAULTY], ["estimate", "mixtral-ep", "--recompute", "full"]]:
            self.open_report(*words)
            job = self.new_folder() / "job.yaml"
            job.write_text(self.text_of("pre")[-1])
            self.assertEqual(self.document(words[0], job), self.document(*words))

    def test_comparison(self):
        logs = [self.new_folder() / "a.log", self.new_folder() / "<img src=x>.log"]
        for log, rate in zip(logs, ("3e-3", "4e-3"), strict=True):
            log.write_text(self.output("run", *TINY, "--lr", rate, "--log-format", "megatron"))
        page = self.new_folder() / "comparison.html"
        self.output("compare", *logs, "--report", page)
        self.visit(page.as_uri())
        self.assert_sound(page.as_uri())
        self.assertIn("The runs differ from step 1", page.read_text())

    def test_the_live_page_refreshes_itself(self):
        _, (host, port) = self.monitored("llama2-7b-zero3", "--steps", "1000", "--pace", "20")
        url = f"http://{host}:{port}/"
        self.visit(url)
        first = self.text_of(".verdict strong")
        self.wait_until(lambda: self.text_of(".verdict strong") != first)
        # A curve of one point has too little ink.
        some_steps = re.compile(r"Running: ([5-9]|\d\d+) of 1000 steps")
        self.wait_until(lambda: any(map(some_steps.search, self.text_of(".verdict strong"))))
        self.assert_sound(url)
        self.browser.get("about:blank")

    def read_trace(self, *words):
        trace = self.new_folder() / "trace.json"
        document = self.document(*words, "--trace", trace)
        self.assertLess(trace.stat().st_size, 5e6)
        self.visit("devtools://devtools/bundled/devtools_app.html")
        model = self.browser.execute_async_script(READ_TRACE, trace.read_text())
        self.assertIsInstance(model, dict, model)
        for process in model["depths"]:
            self.assertEqual({depth for name, depth in process.items() if name != "steps"} - {1}, set(), process)
        return document, model, json.loads(trace.read_text())["traceEvents"]

    def test_trace_of_a_pipeline(self):
        estimate, model, events = self.read_trace("estimate", "llama2-70b-3d", "--vpp", "1")
        self.assertAlmostEqual(model["end_s"], estimate["step_s"], places=6)
        self.assertEqual(model["names"][0], "stage 0: card 0 and 15 like it")
        self.assertLessEqual({"passes", "compute", "tensor group", "shard group"}, set(model["depths"][0]))

        def most(counter):
            return max(sum(event["args"].values()) for event in events if event["name"] == counter)

        def slice_around(end):
            slices = (each for each in events if each["ph"] == "X" and each["tid"] == end["tid"])
            return next(each["name"] for each in slices if each["ts"] < end["ts"] < each["ts"] + each["dur"])

        self.assertEqual(most("HBM allocated (bytes)"), estimate["memory_bytes"]["peak_allocated"])
        self.assertGreater(most("HCCS load (%)"), 0)
        starts, finishes = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
        # 64 micro-batches cross three boundaries each way.
        self.assertEqual(len(starts), 64 * 3 * 2)
        for flow, send in starts.items():
            self.assertEqual(slice_around(send).split()[-1], slice_around(finishes[flow]).split()[-1])

    def test_trace_of_the_largest_scenario(self):
        _, model, _ = self.read_trace("estimate", *LARGEST, "--zero", "1")
        self.assertEqual(len(model["names"]), 16)

    def test_trace_of_a_run(self):
        run, model, _ = self.read_trace("run", *FAULTY, "--steps", "5")  # so that it ends on a step
        self.assertAlmostEqual(model["end_s"], run["clock_s"]["total"], places=6)
        self.assertEqual(model["names"][0], "the run")
