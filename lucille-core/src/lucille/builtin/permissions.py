"""Works out who can read a local file, from its owner, mode and access control list and those of its folders."""

import functools
import os
import stat
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lucille import system

EVERYONE = "everyone"

_READ, _ENTER = 4, 1
_SUPERUSER = 0
# The tags of an access control list's entries.
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP = 0x02, 0x04, 0x08
_ACL_HEADER_BYTES = 4


class _Rule(NamedTuple):
    """Who may read one file, or enter one folder. The first of the three parts that names a person decides."""

    users: tuple[tuple[int, bool], ...]
    groups: tuple[tuple[int, bool], ...]
    """One of a person's groups that allows it is enough."""
    others: bool

    @property
    def allows_any_group(self) -> bool:
        return self.others and all(allowed for _, allowed in self.groups)

    @property
    def denied_users(self) -> list[int]:
        return [uid for uid, allowed in dict(self.users).items() if not allowed and uid != _SUPERUSER]


class Permissions:
    """The readers of files. An instance remembers folders and accounts, so it serves one pass over a source."""

    def __init__(self) -> None:
        self._folder_rules = functools.lru_cache(4096)(self._rules_of_folder)
        self._readers = functools.lru_cache(4096)(self._allowed_by)
        self._account = functools.cache(system.user_account)

    def readers(self, path: str) -> tuple[str, ...]:
        """The readers of a file: `everyone`, or else the users who can read it and the groups whose members all can.

        Raises OSError.
        """
        status = os.lstat(path)
        rules = self._folder_rules(os.path.dirname(path))  # noqa: PTH120 - it is quicker, and each file comes here
        if stat.S_ISLNK(status.st_mode):
            target = Path(path).resolve(strict=True)
            status, rules = target.stat(), rules | self._folder_rules(str(target.parent))
        return self._readers(rules | _restricting(_rule(path, status, _READ)))

    def _rules_of_folder(self, path: str) -> frozenset[_Rule]:
        """The rules that keep anyone out of a folder or one above it, along the path as given and as resolved."""
        folder = Path(path)
        rules = _restricting(_rule(path, folder.stat(), _ENTER))
        for parent in {folder.parent, folder.resolve().parent} - {folder}:
            rules |= self._folder_rules(str(parent))
        return rules

    def _allowed_by(self, rules: frozenset[_Rule]) -> tuple[str, ...]:
        if not rules:
            return (EVERYONE,)
        users = {uid for rule in rules for uid, _ in rule.users}
        groups = {gid for rule in rules for gid, _ in rule.groups}
        return (
            *sorted(f"user:{self._user_name(uid)}" for uid in users if self._user_passes(uid, rules)),
            *sorted(f"group:{system.group_name(gid) or gid}" for gid in groups if self._group_passes(gid, rules)),
        )

    def _user_name(self, uid: int) -> str:
        account = self._account(uid)
        return account[0] if account else str(uid)

    def _user_passes(self, uid: int, rules: Iterable[_Rule]) -> bool:
        return all(self._allows_user(rule, uid) for rule in rules)

    def _allows_user(self, rule: _Rule, uid: int) -> bool:
        if (allowed := dict(rule.users).get(uid)) is not None:
            return allowed
        if (account := self._account(uid)) is None:
            return rule.allows_any_group
        verdicts = [allowed for gid, allowed in rule.groups if gid in account[1]]
        return any(verdicts) if verdicts else rule.others

    def _group_passes(self, gid: int, rules: Iterable[_Rule]) -> bool:
        """Whether each member of a group passes the rules, whichever other groups they are in.

        Members cannot be listed reliably.
        """
        for rule in rules:
            if (gid, True) not in rule.groups and not rule.allows_any_group:
                return False
            for uid in rule.denied_users:
                if (account := self._account(uid)) is None or gid in account[1]:
                    return False
        return True


def _rule(path: str, status: os.stat_result, wanted: int) -> _Rule:
    mode = status.st_mode
    group_bits = bool(mode >> 3 & wanted)
    users: dict[int, bool] = {}
    groups = [(status.st_gid, group_bits)]
    if access_list := system.read_access_list(path):
        groups = []  # The mode's group bits are then the mask, which limits all entries but the owner's and others'.
        for tag, permissions, number in struct.iter_unpack("<HHI", access_list[_ACL_HEADER_BYTES:]):
            allowed = group_bits and bool(permissions & wanted)
            if tag == _NAMED_USER:
                users[number] = allowed
            elif tag in (_OWNING_GROUP, _NAMED_GROUP):
                groups.append((status.st_gid if tag == _OWNING_GROUP else number, allowed))
    users[status.st_uid] = bool(mode >> 6 & wanted)
    return _Rule(tuple(users.items()), tuple(groups), bool(mode & wanted))


def _restricting(rule: _Rule) -> frozenset[_Rule]:
    """The rule, unless it allows everyone."""
    return frozenset() if rule.allows_any_group and not rule.denied_users else frozenset([rule])
