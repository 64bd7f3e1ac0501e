// Images. In text an image is a tag with its hash, and the page shows the image in the tag's place.

const IMAGE_TAG = /<image ([0-9a-f]{24})>/;
/** The URL of each image that has arrived. Drawing from this at once keeps a live view from blinking. */
const imageUrls = new Map();

/** The text as nodes, with an image for each tag. */
function withPictures(text) {
  return (text ?? "").split(IMAGE_TAG).map((part, n) => (n % 2 ? picture(part) : part));
}

function imageKey(hash) {
  return LIVE ? `${Number(currentAddress().place)}/image/${hash}` : `image/${hash}`;
}

/** An image that the sweep or this report lacks stays a tag. */
function picture(hash) {
  const holder = h("span.picture", `<image ${hash}>`);
  const draw = (url) => {
    const image = h("img", { src: url, alt: `Image ${hash}` });
    fill(holder, h("button", { title: `Enlarge image ${hash}`, onclick: () => enlarge(hash) }, image));
  };
  const arrive = ({ url }) => {
    if (!url) return;
    imageUrls.set(hash, url);
    draw(url);
  };
  if (imageUrls.has(hash)) draw(imageUrls.get(hash));
  else load(imageKey(hash)).then(arrive, (error) => (holder.title = error.message));
  return holder;
}

async function enlarge(hash) {
  const dialog = document.getElementById("enlarged");
  const large = LIVE && (await load(`${imageKey(hash)}/large`).catch(() => null));
  const image = h("img", { src: large?.url ?? imageUrls.get(hash), alt: `Image ${hash}` });
  fill(dialog, image, h("p.note", `<image ${hash}>`));
  dialog.showModal();
}
