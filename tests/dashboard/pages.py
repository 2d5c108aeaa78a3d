"""Ways to look at and handle the page."""

import json
from importlib.resources import files

PALETTE = json.loads((files("sohmm.filters.drawing") / "palette.json").read_text())
LINK = "#token=open%2Bsesame"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}

# Keeps what each canvas last had written on it, since an axis is not in the document.
RECORD_TEXT = """
const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
  (this.canvas.written ??= []).push(String(text));
  fillText.call(this, text, ...rest);
};
CanvasRenderingContext2D.prototype.clearRect = function (...given) {
  this.canvas.written = [];
  clearRect.apply(this, given);
};
"""

_COLOURS = """(canvas, shares) => {
  const area = canvas.parentElement.querySelector(".u-over") ?? canvas;
  return shares.map((share) => {
    const x = (area.offsetLeft + share * area.offsetWidth) * devicePixelRatio;
    return [...canvas.getContext("2d").getImageData(x, 1, 1, 1).data.slice(0, 3)];
  });
}"""


def ribbon(part, *shares):
    """The labels that the first canvas shows at shares of the way along it; None for no label."""
    colours = part.locator("canvas").first.evaluate(_COLOURS, list(shares))
    labels = {colour: label for label, colour in enumerate(PALETTE["states"], 1)}
    return [labels.get(f"#{bytes(colour).hex()}") for colour in colours]


def written(page, chart):
    return page.locator(f"{chart} canvas").last.evaluate("(canvas) => canvas.written")


def point(page, chart, share):
    """The place at a share of the way along a chart."""
    area = page.locator(f"{chart} .u-over").last
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    return box["x"] + share * box["width"], box["y"] + 50


def drop(page, name, text):
    dropped = page.evaluate_handle(
        """([name, text]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([text], name));
          return transfer;
        }""",
        [name, text],
    )
    page.locator("main").dispatch_event("drop", {"dataTransfer": dropped})


def swipe(page, chart, *shares):
    """Drag a finger through shares of the way along a chart."""
    finger = page.context.new_cdp_session(page)
    for kind, share in zip(["Start", *["Move"] * len(shares)], shares, strict=False):
        points = [dict(zip("xy", point(page, chart, share), strict=True))]
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
