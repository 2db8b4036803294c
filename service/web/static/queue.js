// The items that a labeller holds. The next one shows at once, while answers are saved in order behind it.

import { insist } from "./api.js";
import { complain, notify } from "./dom.js";

const HELD = 3;
const MAX_HELD = 10;
const REMEMBERED = 50;

export class ItemQueue extends EventTarget {
  items = [];
  empty = null;
  /** Newest first: `{ item, label, skipped, saved }`. */
  given = [];
  answered = 0;
  unsaved = 0;
  /** Why the service is not taking requests, while it is not. */
  delay = null;
  undoing = false;
  #path;
  #line = Promise.resolve();
  #wantsMore = false;
  /** While a lease is on its way: the ids that it may still list, although they have been dealt with. */
  #gone = null;

  constructor(oracle) {
    super();
    this.#path = `oracles/${encodeURIComponent(oracle)}`;
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
  }

  /** A label, or null for "I don't know". */
  answer(label) {
    this.#give({ label, skipped: false }, "answer", { label });
  }

  skip() {
    this.#give({ skipped: true }, "skip", {});
  }

  undo() {
    const [last] = this.given;
    if (!last || this.undoing) return;
    this.undoing = true;
    this.#inTurn(async () => {
      try {
        if (!last.saved) return;
        const { item } = await this.#post("undo", { item_id: last.item.id });
        if (!last.skipped) this.answered -= 1;
        if (item) this.items = [item, ...this.items.filter(({ id }) => id !== item.id)];
        else notify("Undone. That event cannot be shown again just now.");
      } finally {
        this.given = this.given.filter((entry) => entry !== last);
        this.undoing = false;
      }
    });
  }

  /** It does not wait for answers to be saved, so a slow commit never holds the labeller up. */
  async refill() {
    this.#wantsMore = true;
    if (this.#gone) return;
    while (this.#wantsMore) {
      this.#wantsMore = false;
      this.#gone = new Set(this.given.filter(({ saved }) => !saved).map(({ item }) => item.id));
      await this.#lease().catch(complain);
      this.#changed();
    }
    this.#gone = null;
  }

  async #lease() {
    const { items, empty } = await this.#post("lease", { count: Math.min(HELD + this.unsaved, MAX_HELD) });
    // What is on the screen stays there, or a key meant for one event would label another.
    const shown = this.items.slice(0, 1);
    this.items = [...shown, ...items.filter(({ id }) => id !== shown[0]?.id && !this.#gone.has(id))];
    this.empty = empty;
  }

  #give(choice, route, body) {
    if (!this.items.length || this.undoing) return;
    const entry = { item: this.items.shift(), ...choice, saved: false };
    this.given = [entry, ...this.given.slice(0, REMEMBERED)];
    this.unsaved += 1;
    this.#gone?.add(entry.item.id);
    this.#inTurn(async () => {
      try {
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
      .then(() => this.#changed());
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
