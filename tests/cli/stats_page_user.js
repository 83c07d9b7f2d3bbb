// Uses the page of `graphmill stats --html` as a person would, then replaces it with what it saw, as JSON.

const seen = { errors: [] };
addEventListener("error", (event) => seen.errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => seen.errors.push(event.blockedURI));

function use() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((element) => element.textContent);
  const names = () => texts("td:first-child");
  const [canvas, search] = [all("canvas")[0], all("#search")[0]];

  seen.title = document.title;
  seen.tasks = texts("#tasks .name");
  seen.flows = all("#tasks .flow").length;
  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  seen.criticalPixels = pixels.filter((abgr) => abgr === 0xff551de1).length;

  const corner = canvas.getBoundingClientRect();
  const onPath = { clientX: corner.left + 600, clientY: corner.top + 44 };
  canvas.dispatchEvent(new PointerEvent("pointermove", onPath));
  seen.tooltip = texts("#tooltip")[0];

  seen.ranges = texts("#range");
  canvas.dispatchEvent(new WheelEvent("wheel", { ...onPath, deltaY: -1000 }));
  seen.ranges.push(...texts("#range"));
  all("tbody tr")[2].click();
  seen.ranges.push(...texts("#range"));

  seen.byTime = names();
  all("th button")[0].click();
  seen.byName = names();
  seen.injectedElements = all("img, b, i").length;
  search.value = "NEG loop";
  search.dispatchEvent(new Event("input"));
  seen.found = names();
}

addEventListener("load", () => {
  try {
    use();
  } finally {
    document.body.textContent = JSON.stringify(seen).replace(/[<>&]/g, (c) => `\\u00${c.charCodeAt(0).toString(16)}`);
  }
});
