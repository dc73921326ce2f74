// Two conversations in step with each other.

/** Calls outweigh any number of messages, so messages only fill the room between the calls that are paired. */
function likeness(left, right) {
  if (left.kind !== right.kind || left.name !== right.name) return 0;
  if (left.kind !== "call") return left.text === right.text ? 2 : 1;
  const shared = [...left.values].filter(([path, value]) => right.values.get(path) === value).length;
  const most = Math.max(left.values.size, right.values.size);
  return 1e4 * (1 + (left.status === right.status) / 2 + 2 * (most ? shared / most : 1));
}

/** Pairs `[left, right]` in order, with null where one side has no counterpart. */
function align(lefts, rights) {
  const width = rights.length + 1;
  const best = new Float64Array((lefts.length + 1) * width);
  const paired = (i, j) => {
    const score = likeness(lefts[i], rights[j]);
    return score ? score + best[(i + 1) * width + j + 1] : -1;
  };
  for (let i = lefts.length - 1; i >= 0; i--) {
    for (let j = rights.length - 1; j >= 0; j--) {
      best[i * width + j] = Math.max(paired(i, j), best[(i + 1) * width + j], best[i * width + j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < lefts.length || j < rights.length; ) {
    const here = best[i * width + j];
    if (i < lefts.length && j < rights.length && here === paired(i, j)) pairs.push([lefts[i++], rights[j++]]);
    else if (i < lefts.length && here === best[(i + 1) * width + j]) pairs.push([lefts[i++], null]);
    else pairs.push([null, rights[j++]]);
  }
  return pairs;
}

/** `text` with the part that differs from `other` marked, in whole words. */
function marked(text, other = "") {
  const [mine, theirs] = [text, other].map((each) => each.match(/[\p{L}\p{N}\p{M}_-]+|./gsu) ?? []);
  const most = Math.min(mine.length, theirs.length);
  let start = 0;
  let end = 0;
  while (start < most && mine[start] === theirs[start]) start++;
  while (end < most - start && mine.at(-1 - end) === theirs.at(-1 - end)) end++;
  const middle = mine.slice(start, mine.length - end).join("");
  if (!middle) return [el("mark", null, text)];
  return [mine.slice(0, start).join(""), el("mark", null, middle), mine.slice(mine.length - end).join("")];
}
