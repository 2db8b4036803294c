// The items that a labeller holds. The next one shows at once, while answers are saved in order behind it.

import { call, insist, query, randomId, sendOnLeaving } from "./api.js";
import { complain } from "./dom.js";

const HELD = 3;
const MAX_HELD = 10;
const REMEMBERED = 50;
const REACTION_MILLISECONDS = 700;

export class ItemQueue extends EventTarget {
  items = [];
  empty = null;
  /** Newest first: `{ item, label, skipped, saved, isFinal }`. */
  given = [];
  answered = 0;
  unsaved = 0;
  /** Why the service is not taking requests, while it is not. */
  delay = null;
  #path;
  #isWorker;
  /** Each open page has its own, so that one person's two devices are dealt different items. */
  #seat = randomId();
  #line = Promise.resolve();
  #undoing = 0;
  #wantsMore = false;
  /** Items that came back to the screen for an undo, each with the refusal that it then met. */
  #lost = new WeakMap();
  #snatchedAt = -Infinity;
  #isInView = false;
  #refilling;
  /** While a lease is on its way: the items that it may still list, although they have been dealt with. */
  #gone = null;

  constructor(oracle, isWorker) {
    super();
    this.#isWorker = isWorker;
    this.#path = `oracles/${encodeURIComponent(oracle)}`;
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    addEventListener("pagehide", () => sendOnLeaving(`${this.#path}/release`, { seat: this.#seat }));
    this.#recall().catch(complain);
  }

  /** A label, or null for "I don't know". */
  answer(label) {
    this.#give({ label, skipped: false }, "answer", { label, seat: this.#seat });
  }

  skip() {
    this.#give({ skipped: true }, "skip", {});
  }

  get mayUndo() {
    return this.given.length > 0 && !this.given[0].isFinal;
  }

  /** A worker's vote is final once it has been counted, which a later vote can bring about too. */
  async checkUndo() {
    const [last] = this.given;
    if (!this.#isWorker || !last?.saved || last.isFinal) return;
    last.isFinal = !(await call(`${this.#path}/may-undo`, { item_id: last.item.id }).catch(() => true));
    this.#changed();
  }

  /** The event is back at once, so the next key is for it. Its new id arrives before that answer is sent. */
  undo() {
    if (!this.mayUndo) return;
    const last = this.given.shift();
    const { item } = last;
    this.items.unshift(item);
    this.#undoing += 1;
    this.#inTurn(async () => {
      try {
        if (!last.saved) return;
        const again = (await this.#post("undo", { item_id: item.id, seat: this.#seat })).item;
        if (!last.skipped && !last.isEarlier) this.answered -= 1;
        item.id = again?.id ?? item.id;
      } catch (error) {
        if (this.items[0] === item) this.#snatchedAt = Date.now();
        this.items = this.items.filter((other) => other !== item);
        this.#lost.set(item, error);
        throw new Error(`Not undone. ${error.message}`);
      } finally {
        this.#undoing -= 1;
      }
    });
  }

  /** A page of the answers that the service has saved, the newest first. */
  earlier(limit, before) {
    return call(`${this.#path}/answers?${query({ limit, before })}`);
  }

  progress() {
    return call(`${this.#path}/progress`);
  }

  async change({ id }, label) {
    await call(`${this.#path}/answer`, { item_id: id, label, seat: this.#seat });
    for (const entry of this.given) if (entry.item.id === id) entry.label = label;
    this.#changed();
  }

  /** It does not wait for answers to be saved, so a slow commit never holds the labeller up. */
  refill() {
    this.#wantsMore = true;
    if (!this.#gone) this.#refilling = this.#leaseWhileWanted();
  }

  enter() {
    this.#isInView = true;
    this.refill();
  }

  /** Someone who looks at another view holds no item, or the end of a file would wait for their lease. */
  async leave() {
    this.#isInView = false;
    await this.#line;
    await this.#refilling;
    if (this.#isInView) return;
    [this.items, this.empty] = [[], null];
    await sendOnLeaving(`${this.#path}/release`, { seat: this.#seat });
    this.refill();
  }

  async #leaseWhileWanted() {
    while (this.#wantsMore && this.#isInView) {
      this.#wantsMore = false;
      this.#gone = this.given.filter(({ saved }) => !saved).map(({ item }) => item);
      await this.#lease().catch(complain);
      this.#changed();
    }
    this.#gone = null;
  }

  async #recall() {
    const answers = await insist(`${this.#path}/answers?limit=${REMEMBERED}`, null, () => {});
    const isNew = ({ item }) => !this.given.some((entry) => entry.item.id === item.id);
    const undoable = answers.filter(({ may_change }) => may_change);
    this.given.push(
      ...undoable.filter(isNew).map(({ item, label }) => ({ item, label, saved: true, isEarlier: true })),
    );
    this.#changed();
  }

  async #lease() {
    const count = Math.min(HELD + this.unsaved, MAX_HELD);
    const { items, empty } = await this.#post("lease", { count, seat: this.#seat });
    while (this.#undoing) await this.#line;
    // What is on the screen stays there, or a key meant for one event would label another.
    const kept = this.items.slice(0, 1);
    const known = new Set([...kept, ...this.#gone].map(({ id }) => id));
    this.items = [...kept, ...items.filter(({ id }) => !known.has(id))];
    this.empty = empty;
  }

  #give(choice, route, body) {
    // A key that was meant for an item which has just been snatched away must not label the next.
    if (!this.items.length || Date.now() - this.#snatchedAt < REACTION_MILLISECONDS) return;
    const entry = { item: this.items.shift(), ...choice, saved: false };
    this.given = [entry, ...this.given.slice(0, REMEMBERED)];
    this.unsaved += 1;
    this.#gone?.push(entry.item);
    this.#inTurn(async () => {
      try {
        if (this.#lost.has(entry.item)) throw this.#lost.get(entry.item);
        await this.#post(route, { item_id: entry.item.id, ...body });
        entry.saved = true;
        if (!entry.skipped) this.answered += 1;
      } catch (error) {
        this.given = this.given.filter((other) => other !== entry);
        throw new Error(`Not saved. ${error.message}`);
      } finally {
        this.unsaved -= 1;
        if (!this.items.length) this.refill();
      }
    });
    this.refill();
  }

  #inTurn(work) {
    this.#line = this.#line
      .then(work)
      .catch(complain)
      .then(() => {
        this.#changed();
        this.checkUndo();
      });
    this.#changed();
  }

  async #post(route, body) {
    try {
      return await insist(`${this.#path}/${route}`, body, (error) => {
        this.delay = error.message;
        this.#changed();
      });
    } finally {
      this.delay = null;
    }
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
