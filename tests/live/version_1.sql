-- An auction of format version 1, in its second round. Every release must open it; never edit it.
PRAGMA user_version = 1;
CREATE TABLE settings (
    mechanism TEXT NOT NULL, queries INTEGER NOT NULL, first_round INTEGER NOT NULL,
    per_round INTEGER NOT NULL, seed INTEGER NOT NULL, solver TEXT NOT NULL
);
CREATE TABLE items (
    position INTEGER PRIMARY KEY, name TEXT NOT NULL, supply INTEGER NOT NULL,
    "group" TEXT NOT NULL, kind TEXT NOT NULL
);
CREATE TABLE bidders (position INTEGER PRIMARY KEY, name TEXT NOT NULL, code TEXT NOT NULL);
CREATE TABLE queries (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, round INTEGER NOT NULL,
    bidder INTEGER NOT NULL REFERENCES bidders, bundle TEXT NOT NULL, own INTEGER NOT NULL
);
CREATE TABLE answers (
    position INTEGER PRIMARY KEY, query TEXT NOT NULL REFERENCES queries (id),
    value TEXT NOT NULL, source TEXT NOT NULL, received TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE outcome (
    bidder INTEGER PRIMARY KEY REFERENCES bidders, query TEXT REFERENCES queries (id),
    payment TEXT NOT NULL
);
INSERT INTO settings VALUES ('random_partitions', 3, 1, 1, 1, 'cbc');
INSERT INTO items VALUES (0, 'north', 2, 'n', ''), (1, 'south', 1, 's', '');
INSERT INTO bidders VALUES (0, 'Société A', 'BBBBB'), (1, '=Firm B', 'CCCCC');
INSERT INTO queries VALUES
    (1, 'BBBBB-1', 1, 0, '[2,1]', 0),
    (2, 'CCCCC-1', 1, 1, '[1,0]', 0),
    (3, 'CCCCC-own1', 1, 1, '[0,1]', 1),
    (4, 'BBBBB-2', 2, 0, '[2,0]', 0),
    (5, 'CCCCC-2', 2, 1, '[1,1]', 0);
INSERT INTO answers VALUES
    (1, 'BBBBB-1', '905', 'a.csv, row 2', '2026-12-30 09:00:00'),
    (2, 'BBBBB-1', '90.5', 'a.csv, row 2', '2026-12-30 09:05:00'),
    (3, 'CCCCC-own1', '30', 'b.csv, row 3', '2026-12-30 10:00:00'),
    (4, 'BBBBB-2', '80.25', 'a.csv, row 2', '2026-12-31 09:00:00');
