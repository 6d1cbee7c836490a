// Who holds which role on a test set, and who ever has.

class DefaultMap extends Map {
  constructor(make) {
    super();
    this.make = make;
  }

  of(key) {
    if (!this.has(key)) this.set(key, this.make());
    return this.get(key);
  }
}

const setsByName = () => new DefaultMap(() => new Set());

class People {
  #roles = setsByName(); // of users and of teams
  #members = setsByName();
  #teams = setsByName();
  #pastRoles = setsByName();
  pastTeams = setsByName();

  holds(user, roles) {
    const holders = user === null ? [] : [user, ...this.#teams.of(user)];
    return holders.some((holder) => roles.some((role) => this.#roles.of(holder).has(role)));
  }

  hasHeld(user, roles) {
    return roles.some((role) => this.#pastRoles.of(user).has(role));
  }

  grant(who, role, members) {
    if (members) for (const user of [...this.#members.of(who)]) this.leave(who, user);
    this.#roles.of(who).add(role);
    for (const user of members ?? []) this.join(who, user);
    for (const user of [who, ...this.#members.of(who)]) this.#pastRoles.of(user).add(role);
  }

  revoke(who) {
    this.#roles.delete(who);
  }

  transfer(heir) {
    for (const roles of this.#roles.values()) roles.delete("custodian");
    this.grant(heir, "custodian", null);
  }

  join(team, user) {
    this.#members.of(team).add(user);
    this.#teams.of(user).add(team);
    this.pastTeams.of(user).add(team);
    for (const role of this.#roles.of(team)) this.#pastRoles.of(user).add(role);
  }

  leave(team, user) {
    this.#members.of(team).delete(user);
    this.#teams.of(user).delete(team);
  }
}
