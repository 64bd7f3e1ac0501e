// Where documents come from: packed into this file, or fetched from the server that follows the sweep.

const LIVE = "live" in document.documentElement.dataset;
const loaded = new Map();
const SEE_EVERYTHING = "The command `meta-harness view` shows everything.";

class LeftOut extends Error {
  message = `This report left that out, to open quickly. ${SEE_EVERYTHING}`;
}

async function unpack(key) {
  const block = document.getElementById(`packed:${key}`);
  if (!block) throw new LeftOut();
  const binary = atob(block.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = binary.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

async function request(key) {
  const path = key.split("/").map(encodeURIComponent).join("/");
  const response = await fetch(`data/${path}${location.search}`); // The query holds the server's token.
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

function load(key) {
  if (!loaded.has(key)) {
    const arriving = (LIVE ? request(key) : unpack(key)).then(JSON.parse);
    arriving.catch(() => loaded.delete(key));
    loaded.set(key, arriving);
  }
  return loaded.get(key);
}

/** One sweep's summary, with the means to reach its other documents and to link to its views. */
async function openSweep(place) {
  const summary = await load(`${place}/summary`);
  const link = (view, query = {}) => {
    const given = Object.entries(query).filter(([, value]) => value != null);
    return `#/${place}/${view}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
  };
  return {
    ...summary,
    place,
    link,
    byId: new Map(summary.candidates.map((candidate) => [candidate.id, candidate])),
    best: summary.winner ?? summary.leader,
    load: (key) => load(`${place}/${key}`),
  };
}

function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}

/** Calls `changed` whenever the sweep's files have, and `reached` with whether the server still answers. */
async function follow(version, changed, reached) {
  for (;;) {
    await pause(1500);
    if (document.hidden) continue;
    const now = await request("version").catch(() => null);
    reached(now !== null);
    if (now !== null && now !== version) {
      version = now;
      loaded.clear();
      await changed();
    }
  }
}
