// Talking to the study. The token is in the address's fragment, which a browser sends nowhere.

const PHOTOS_KEPT = 300;
const photos = new Map();

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function request(path, body) {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}`, "content-type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Refusal("the review has stopped. Start it again, and it goes on from the last saved answer", 0);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Refusal(error ?? `the study could not do that (${response.status})`, response.status);
}

export const ask = async (path, body) => (await request(path, body)).json();

/** A promise of the photo's address in memory. Nothing goes to the browser's cache on disk. */
export function photoAddress(meal, size) {
  const path = `photos/${meal}/${size}`;
  const address = photos.get(path) ?? request(path).then(async (response) => URL.createObjectURL(await response.blob()));
  photos.delete(path);
  photos.set(path, address);
  address.catch(() => photos.delete(path));
  if (photos.size > PHOTOS_KEPT) {
    const [oldest, dropped] = photos.entries().next().value;
    photos.delete(oldest);
    dropped.then(URL.revokeObjectURL, () => {});
  }
  return address;
}
