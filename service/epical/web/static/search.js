// Finds labels by the words of their names and descriptions.

const plain = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(/[\s_/.:-]+/g, " ")
    .trim();

/** Returns `find(text)`, which gives the matching labels, the closest first. */
export function labelFinder({ labels, descriptions }) {
  const entries = labels.map((label, place) => ({
    label,
    name: plain(label),
    leaf: plain(label.split("/").at(-1)),
    everything: plain(`${label} ${descriptions[place]}`),
  }));

  return (text) => {
    const wanted = plain(text);
    const words = wanted.split(" ");
    const closeness = [
      ({ label }) => label === text.trim(),
      ({ name }) => name === wanted,
      ({ leaf }) => leaf === wanted,
      ({ name }) => name.startsWith(wanted),
      ({ name }) => words.every((word) => ` ${name}`.includes(` ${word}`)),
      ({ name }) => words.every((word) => name.includes(word)),
      ({ everything }) => words.every((word) => everything.includes(word)),
    ];
    return [...new Set(closeness.flatMap((fits) => entries.filter(fits)))].map(({ label }) => label);
  };
}
