// Who holds which role, and for which entrant they act (check 9).

class SetsByName extends Map {
  of(name) {
    if (!this.has(name)) this.set(name, new Set());
    return this.get(name);
  }
}

class People {
  #roles = new SetsByName(); // of users and of teams
  #members = new SetsByName();
  #teams = new SetsByName();
  #pastRoles = new SetsByName();
  #pastTeams = new SetsByName();
  #entrants = new Map();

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
    this.#pastTeams.of(user).add(team);
    for (const role of this.#roles.of(team)) this.#pastRoles.of(user).add(role);
  }

  leave(team, user) {
    this.#members.of(team).delete(user);
    this.#teams.of(user).delete(team);
  }

  mayActFor(user, entrant, { isCompetition, amends }) {
    if (this.#entrants.has(user) && this.#entrants.get(user) !== entrant) return false;
    if (!isCompetition) return entrant === "everyone";
    if (this.hasHeld(user, ["custodian", "reviewer"])) return entrant === "baselines";
    return (
      entrant === user || this.#pastTeams.of(user).has(entrant) || (amends && entrant !== null)
    );
  }

  bind(user, entrant) {
    this.#entrants.set(user, entrant);
  }
}
