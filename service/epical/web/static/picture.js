// An event's image: fetched when it is needed, explained if it is broken, and opened in the viewer.

import { insist } from "./api.js";
import { h } from "./dom.js";
import { viewer } from "./zoom.js";

const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp|avif);base64,/;
/** The longest side, in pixels. */
const SIZES = { small: 256, large: 1600, whole: 4096 };
const TINY = 128;
const KEPT_THUMBNAILS = 100;
const thumbnails = new Map();

const loaders = new WeakMap();
const inView = new IntersectionObserver((changes) => {
  for (const { target } of changes.filter(({ isIntersecting }) => isIntersecting)) {
    inView.unobserve(target);
    loaders.get(target)();
  }
});

/** If the text stands for an image, a function that gives its address for a size. */
export function imageSource(text, isImageField, origins) {
  if (INLINE_IMAGE.test(text)) return async () => text;
  if (isImageField) return (size) => (size === SIZES.small ? thumbnail(text) : served(text, size));
  return origins.some((origin) => text.startsWith(`${origin}/`)) && (async () => text);
}

const served = async (name, size) => (await insist("image", { name, size }, () => {})).url;

function thumbnail(name) {
  if (!thumbnails.has(name)) thumbnails.set(name, served(name, SIZES.small));
  thumbnails.get(name).catch(() => thumbnails.delete(name));
  if (thumbnails.size > KEPT_THUMBNAILS) thumbnails.delete(thumbnails.keys().next().value);
  return thumbnails.get(name);
}

export function picture(source, name, isLarge) {
  const explain = (why) => button.replaceWith(h("p.broken", why));
  const image = img(name, () =>
    explain("This image cannot be shown: it is damaged, or its site does not give it out."),
  );
  const button = h(
    "button.picture",
    { type: "button", onclick: open, "aria-label": `Zoom in on ${name}` },
    image,
  );
  const load = () =>
    source(isLarge ? SIZES.large : SIZES.small).then(
      (address) => (image.src = address),
      (error) => explain(error.message),
    );

  function open() {
    const whole = img(name);
    const all = [...button.closest(".event").querySelectorAll(".picture")];
    whole.src = image.src;
    source(SIZES.whole).then(
      (address) => (whole.src = address),
      () => {}, // The smaller one stays.
    );
    viewer(whole, name, all.length > 1 && (() => all[(all.indexOf(button) + 1) % all.length].click()));
  }

  loaders.set(image, load);
  if (isLarge) load();
  else inView.observe(image);
  return h("figure", button, h("figcaption.name", name));
}

function img(alt, onerror) {
  function onload({ target }) {
    target.style.setProperty("--ratio", target.naturalWidth / target.naturalHeight);
    // A scanned digit is clearer as squares than as a blur.
    target.classList.toggle("tiny", target.naturalWidth < TINY);
  }

  return h("img", { alt, onload, ...(onerror && { onerror }) });
}
