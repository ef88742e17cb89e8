-- A rename two joins away gives asset 1 a new version.
UPDATE organisation SET name = 'Harbour Books & Maps' WHERE id = 1;

-- The view does not show the switchboard, so this gives none.
UPDATE organisation SET switchboard = '555-0199';

-- Two tables change in one commit: one version of asset 3.
BEGIN;
UPDATE contact SET organisation_id = 2 WHERE id = 3;
UPDATE asset SET product = 'Mobile Business', monthly_fee = 18 WHERE id = 3;
COMMIT;

-- A cancellation closes the last version of asset 2.
DELETE FROM asset WHERE id = 2;
