// Reads the report's data. A page opened from disk may not fetch a file, but it may run a script.

const loaded = new Map();

/** The path from this page to the folder of the other pages. */
export const PAGES = document.documentElement.dataset.pages;

export function loadScript(file) {
  return new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = PAGES + file;
    script.onload = () => resolve(script);
    script.onerror = () =>
      reject(new Error(`${script.src} is missing. Copy the report's whole folder.`));
    document.head.append(script);
  });
}

/** What `packing.py` wrote under this name. */
export function loadData(name) {
  if (!loaded.has(name)) loaded.set(name, loadScript(`${name}.js`).then(unpack));
  return loaded.get(name);
}

function unpack(script) {
  const text = atob(script.packed);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}
