-- Times are microseconds since 1970, and 0 means none. Collation "C" compares bytes.

-- +goose Up
CREATE TABLE holdfast_stock (
    sku                text COLLATE "C" PRIMARY KEY,
    on_hand            bigint NOT NULL,
    held               bigint NOT NULL,
    version            bigint NOT NULL,
    limit_per_customer bigint NOT NULL,
    limit_since        bigint NOT NULL,
    CONSTRAINT holdfast_never_oversold CHECK (0 <= held AND held <= on_hand)
) WITH (fillfactor = 50); -- room for each update to stay on its page and leave the index alone

CREATE TABLE holdfast_orders (
    id           text COLLATE "C" PRIMARY KEY,
    status       text COLLATE "C" NOT NULL,
    customer     text COLLATE "C" NOT NULL,
    items        text COLLATE "C" NOT NULL,
    hold_seconds bigint NOT NULL,
    created_at   bigint NOT NULL,
    expires_at   bigint NOT NULL,
    version      bigint NOT NULL
) WITH (
    -- Until a vacuum, the sweeper steps over the index entry of each hold that has ended.
    vacuum_index_cleanup = on, autovacuum_vacuum_scale_factor = 0.01
);
-- A plain sale is in neither index.
CREATE INDEX holdfast_orders_by_status ON holdfast_orders (status, id) WHERE status <> 'confirmed';
CREATE INDEX holdfast_orders_by_expiry ON holdfast_orders (expires_at, id) WHERE status = 'held';

CREATE TABLE holdfast_purchases (
    sku       text COLLATE "C",
    customer  text COLLATE "C",
    placed_at bigint,
    order_id  text COLLATE "C",
    quantity  bigint NOT NULL CHECK (quantity >= 0),
    PRIMARY KEY (sku, customer, placed_at, order_id)
);

CREATE TABLE holdfast_receipts (
    subject text COLLATE "C",
    kind    text COLLATE "C",
    id      text COLLATE "C",
    request text NOT NULL,
    PRIMARY KEY (subject, kind, id)
);

CREATE TABLE holdfast_ledger (
    sku       text COLLATE "C",
    version   bigint,
    on_hand   bigint NOT NULL,
    held      bigint NOT NULL,
    made_at   bigint NOT NULL,
    movements text NOT NULL,
    PRIMARY KEY (sku, version)
) WITH (toast_tuple_target = 8160); -- compressing would be done while the product is locked

CREATE TABLE holdfast_sales (
    made_at bigint,
    report  bigint,
    orders  bigint NOT NULL,
    PRIMARY KEY (made_at, report)
);

-- +goose StatementBegin
CREATE FUNCTION holdfast_conflict() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE serialization_failure USING MESSAGE = 'holdfast: a row changed since it was read';
END
$$;
-- +goose StatementEnd
