// Gives a script its globals: doc, rawDoc, Java and console. Python calls begin() before the script and finish() after.
// The engine cannot call back into Python while it has a time limit, so the whole document is on this side meanwhile.
(reservedNames) => {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const RESERVED = new Set(parse(reservedNames));
  const CHILDREN = "___children";
  const UpdateMode = Object.freeze({ OVERWRITE: "overwrite", APPEND: "append", SKIP: "skip" });
  const MAX_LOG_LINES = 1000;
  let fields, changed, log, rejection;

  const isContainer = (value) => typeof value === "object" && value !== null;
  const asList = (value) => (Array.isArray(value) ? value : [value]);
  // Plain assignment would take a field named __proto__ for the prototype.
  const put = (target, key, value) =>
    Object.defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });

  // A copy of a value, as a document holds it.
  function stored(value) {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`cannot store ${value}`);
    if (typeof value === "function" || typeof value === "symbol") throw new TypeError(`cannot store a ${typeof value}`);
    if (!isContainer(value)) return value ?? null;
    if (value instanceof Date) return value.toISOString(); // It throws for an invalid date.
    if (value instanceof RegExp || value instanceof Error) return String(value);
    if (value instanceof Promise) throw new TypeError("cannot store a promise; await it");
    if (value instanceof RawDoc) return value.asMap();
    if (value instanceof String || value instanceof Number || value instanceof Boolean) return stored(value.valueOf());
    if (!(value instanceof Map) && Symbol.iterator in value) return Array.from(value, stored);
    const entries = value instanceof Map ? [...value] : Object.entries(value);
    return Object.fromEntries(entries.map(([key, item]) => [key, stored(item)]));
  }

  function writable(name) {
    if (RESERVED.has(name) || name === "") throw new TypeError(`cannot write the reserved field "${name}"`);
    return name;
  }

  // A live view of the fields. It reports the name of each field in which something changes.
  function liveView(fields, touch) {
    const views = new WeakMap();
    const view = (target, field) => {
      if (!isContainer(target)) return target;
      if (!views.has(target)) views.set(target, new Proxy(target, traps(field)));
      return views.get(target);
    };
    const traps = (field) => ({
      get: (target, key) => (Object.hasOwn(target, key) ? view(target[key], field ?? key) : target[key]),
      set(target, key, value) {
        const name = writable(field ?? key);
        if (Array.isArray(target)) target[key] = stored(value);
        else put(target, key, stored(value));
        touch(name);
        return true;
      },
      deleteProperty(target, key) {
        if (RESERVED.has(field ?? key) || !Object.hasOwn(target, key)) return true;
        if (Array.isArray(target)) target.splice(Number(key), 1);
        else delete target[key];
        touch(field ?? key);
        return true;
      },
    });
    return view(fields);
  }

  // Java's collections are read with size(), get() and contains(), as well as like arrays.
  const javaList = (items) =>
    Object.assign(items, {
      size: () => items.length,
      get: (index) => items[index],
      contains: (item) => items.includes(item),
      isEmpty: () => items.length === 0,
    });

  function toDouble(value) {
    const number = isContainer(value) || String(value).trim() === "" ? NaN : Number(value);
    if (Number.isNaN(number)) throw new TypeError(`${encode(value)} is not a number`);
    return number;
  }
  const toInteger = (value) => (typeof value === "bigint" ? value : Math.trunc(toDouble(value)));
  const READERS = {
    String: (value) => (isContainer(value) ? encode(value) : String(value)),
    Int: toInteger,
    Long: toInteger,
    Double: toDouble,
    Float: toDouble,
    Boolean: (value) => String(value).trim() === "true" || (Number.isInteger(value) && value !== 0),
  };

  // The methods of Java Lucille's Document.
  class RawDoc {
    #fields;
    #touch;
    constructor(fields, touch = () => {}) {
      this.#fields = fields;
      this.#touch = touch;
    }
    static {
      for (const [type, convert] of Object.entries(READERS)) {
        const read = (value) => (value === null || value === undefined ? null : convert(value));
        this.prototype[`get${type}`] = function (name) {
          return read(this.#values(name)[0]);
        };
        this.prototype[`get${type}List`] = function (name) {
          return this.has(name) ? javaList(this.#values(name).map(read)) : null;
        };
      }
    }
    #values(name) {
      return this.has(name) ? asList(this.#fields[name]) : [];
    }
    #write(name, value) {
      if (value === undefined) delete this.#fields[name];
      else put(this.#fields, name, value);
      this.#touch(name);
    }
    #append(name, values) {
      if (this.isMultiValued(name)) this.#fields[name].push(...values);
      this.#write(name, this.isMultiValued(name) ? this.#fields[name] : [...this.#values(name), ...values]);
    }
    getId() { return this.#fields.id; }
    getRunId() { return this.#fields.run_id ?? null; }
    getFieldNames() { return javaList(Object.keys(this.#fields)); }
    getJson(name) { return this.has(name) ? stored(this.#fields[name]) : null; }
    asMap() { return stored(this.#fields); }
    toString() { return encode(this.#fields); }
    has(name) { return Object.hasOwn(this.#fields, name); }
    hasNonNull(name) { return this.has(name) && this.#fields[name] !== null; }
    isMultiValued(name) { return this.has(name) && Array.isArray(this.#fields[name]); }
    length(name) { return this.#values(name).length; }
    setField(name, value) { this.#write(writable(name), stored(value)); }
    addToField(name, value) { this.#append(writable(name), [stored(value)]); }
    setOrAdd(name, value) { this[this.has(name) ? "addToField" : "setField"](name, value); }
    removeField(name) { this.#write(writable(name)); }
    removeFromArray(name, index) {
      if (this.isMultiValued(name)) this.setField(name, this.#values(name).filter((_, at) => at !== index));
    }
    update(name, mode, ...values) {
      if (values.length) this.#merge(name, mode, stored(values.length === 1 ? values[0] : values));
    }
    renameField(name, newName, mode) {
      if (!this.has(name)) return;
      const value = this.#fields[name];
      this.removeField(name);
      this.#merge(newName, mode, value);
    }
    #merge(name, mode, value) {
      if (!Object.values(UpdateMode).includes(mode)) throw new TypeError(`${mode} is not an UpdateMode`);
      if (!this.has(writable(name)) || mode === UpdateMode.OVERWRITE) this.#write(name, value);
      else if (mode === UpdateMode.APPEND) this.#append(name, asList(value));
    }
    hasChildren() { return this.length(CHILDREN) > 0; }
    getChildren() { return javaList(this.#values(CHILDREN).map((child) => new RawDoc(stored(child)))); }
    addChild(child) { this.#append(CHILDREN, [child.asMap()]); }
    removeChildren() { this.#write(CHILDREN); }
    isDropped() { return Boolean(this.#fields.___dropped); }
    setDropped(dropped) { this.#write("___dropped", dropped ? true : undefined); }
    isSkipped() { return Boolean(this.#fields.___skipped); }
    setSkipped(skipped) { this.#write("___skipped", skipped ? true : undefined); }
  }

  const JAVA_TYPES = new Map([
    ["com.kmwllc.lucille.core.UpdateMode", UpdateMode],
    ["com.kmwllc.lucille.core.Document", { create: (id) => new RawDoc({ id: String(id) }) }],
  ]);
  globalThis.Java = {
    type(name) {
      if (JAVA_TYPES.has(name)) return JAVA_TYPES.get(name);
      throw new TypeError(`there is no Java here, so no ${name}; use JavaScript's own means, or a Python stage`);
    },
    from: (items) => [...items],
  };

  const logger = (level) => (...values) => {
    const words = values.map((value) => (isContainer(value) && !(value instanceof Error) ? encode(value) : String(value)));
    if (log.length < MAX_LOG_LINES) log.push([level, words.join(" ").toWellFormed()]);
  };
  globalThis.console = { debug: logger(10), log: logger(20), info: logger(20), warn: logger(30), error: logger(40) };
  globalThis.print = console.log;

  function encode(value) {
    try {
      return stringify(value);
    } catch {
      return stringify(value, (_, item) => (typeof item === "bigint" ? rawJSON(String(item)) : item));
    }
  }

  // A 64-bit float would round an integer beyond 2^53.
  const exactly = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

  const steps = {
    begin(json, hasLongNumbers) {
      const names = (changed = new Set());
      const touch = (name) => names.add(name);
      fields = hasLongNumbers ? parse(json, exactly) : parse(json);
      rejection = null;
      log = [];
      globalThis.doc = liveView(fields, touch);
      globalThis.rawDoc = new RawDoc(fields, touch);
    },
    // The script's last expression may be the promise of an async function, whose error must fail the document.
    watch(result) {
      if (result instanceof Promise) result.catch((error) => (rejection = String(error).toWellFormed()));
    },
    finish() {
      const written = [...changed].filter((name) => Object.hasOwn(fields, name)).map((name) => [name, fields[name]]);
      const removed = [...changed].filter((name) => !Object.hasOwn(fields, name));
      return encode([written, removed, log, rejection]);
    },
  };
  return (step) => steps[step];
};
