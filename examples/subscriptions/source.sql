-- A small CRM. No table records when a row changed.
CREATE TABLE organisation (
  id          integer PRIMARY KEY,
  name        text NOT NULL,
  switchboard text
);
CREATE TABLE contact (
  id              integer PRIMARY KEY,
  name            text NOT NULL,
  organisation_id integer REFERENCES organisation
);
CREATE TABLE asset (
  id          integer PRIMARY KEY,
  contact_id  integer NOT NULL REFERENCES contact,
  product     text NOT NULL,
  monthly_fee numeric(8, 2) NOT NULL
);

INSERT INTO organisation VALUES (1, 'Harbour Books', '555-0100'), (2, 'Linden Dental', '555-0101');
INSERT INTO contact VALUES (1, 'Imre', 1), (2, 'Sanna', 2), (3, 'Teo', NULL);
INSERT INTO asset VALUES (1, 1, 'Fibre 100', 30), (2, 2, 'Fibre 500', 55), (3, 3, 'Mobile', 12);
