-- The second format. Servers of the first write holdfast_ledger with each change to a count, so to
-- rename it stops them. upgrade.go then converts the rows, and drops it.

-- +goose Up
-- Running servers lock this table before the others, so to begin with it cannot deadlock with them.
ALTER TABLE holdfast_stock
    ADD unshipped bigint NOT NULL DEFAULT 0,
    ADD limit_version bigint NOT NULL DEFAULT 0,
    ADD sell_from bigint NOT NULL DEFAULT 0,
    ADD sell_until bigint NOT NULL DEFAULT 0,
    ADD recent_spans text NOT NULL DEFAULT '';
ALTER TABLE holdfast_ledger RENAME TO holdfast_old_ledger;
CREATE INDEX holdfast_orders_by_customer ON holdfast_orders (customer, id) WHERE customer <> '';

CREATE TABLE holdfast_feed (
    seq     bigint PRIMARY KEY,
    entries bytea NOT NULL
) WITH (toast_tuple_target = 8160); -- compressing would be done while products are locked

CREATE TABLE holdfast_feed_end (
    id  bigint PRIMARY KEY,
    seq bigint NOT NULL
);
INSERT INTO holdfast_feed_end VALUES (1, 0);

CREATE TABLE holdfast_ledger_index (
    sku     text COLLATE "C",
    version bigint,
    spans   text NOT NULL,
    PRIMARY KEY (sku, version)
);

CREATE TABLE holdfast_holds (
    sku text COLLATE "C",
    id  text COLLATE "C",
    PRIMARY KEY (sku, id)
) WITH (vacuum_index_cleanup = on, autovacuum_vacuum_scale_factor = 0.01); -- as holdfast_orders

CREATE TABLE holdfast_totals (
    sku           text COLLATE "C",
    customer      text COLLATE "C",
    limit_version bigint,
    units         bigint NOT NULL,
    PRIMARY KEY (sku, customer, limit_version)
);

CREATE TABLE holdfast_upgrade (
    id            bigint PRIMARY KEY,
    step          text COLLATE "C" NOT NULL,
    after_key     text COLLATE "C" NOT NULL,
    after_version bigint NOT NULL,
    converted     bigint NOT NULL
);
INSERT INTO holdfast_upgrade VALUES (1, 'orders', '', 0, 0);

-- A product whose row was deleted gets one while its orders are added up.
INSERT INTO holdfast_stock (sku, on_hand, held, version, limit_per_customer, limit_since)
SELECT l.sku, 0, 0, -1, 0, 0 FROM (SELECT DISTINCT sku FROM holdfast_old_ledger) l
WHERE NOT EXISTS (SELECT 1 FROM holdfast_stock s WHERE s.sku = l.sku);

-- Purchases also count toward today's limits if their orders have been deleted.
INSERT INTO holdfast_totals
SELECT p.sku, p.customer, 0, SUM(p.quantity) FROM holdfast_purchases p JOIN holdfast_stock s ON s.sku = p.sku
WHERE s.limit_per_customer > 0 AND p.placed_at >= s.limit_since GROUP BY p.sku, p.customer;
DROP TABLE holdfast_purchases;
