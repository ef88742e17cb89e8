-- Who subscribes to what. A change in any of the three tables can start a new version.
SELECT asset.id AS asset_id, asset.product, asset.monthly_fee,
       contact.name AS contact, organisation.name AS organisation
FROM crm.asset
JOIN crm.contact ON contact.id = asset.contact_id
LEFT JOIN crm.organisation ON organisation.id = contact.organisation_id
