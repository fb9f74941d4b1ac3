-- Times are microseconds since 1970, and 0 means none. SQLite compares text as bytes.

-- +goose Up
CREATE TABLE holdfast_stock (
    sku                TEXT PRIMARY KEY,
    on_hand            INTEGER NOT NULL,
    held               INTEGER NOT NULL,
    version            INTEGER NOT NULL,
    limit_per_customer INTEGER NOT NULL,
    limit_since        INTEGER NOT NULL,
    CONSTRAINT holdfast_never_oversold CHECK (0 <= held AND held <= on_hand)
) STRICT, WITHOUT ROWID;

CREATE TABLE holdfast_orders (
    id           TEXT PRIMARY KEY,
    status       TEXT NOT NULL,
    customer     TEXT NOT NULL,
    items        TEXT NOT NULL,
    hold_seconds INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    expires_at   INTEGER NOT NULL,
    version      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
-- A plain sale is in neither index.
CREATE INDEX holdfast_orders_by_status ON holdfast_orders (status, id) WHERE status <> 'confirmed';
CREATE INDEX holdfast_orders_by_expiry ON holdfast_orders (status, expires_at, id) WHERE status = 'held';

CREATE TABLE holdfast_purchases (
    sku       TEXT,
    customer  TEXT,
    placed_at INTEGER,
    order_id  TEXT,
    quantity  INTEGER NOT NULL CHECK (quantity >= 0),
    PRIMARY KEY (sku, customer, placed_at, order_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE holdfast_receipts (
    subject TEXT,
    kind    TEXT,
    id      TEXT,
    request TEXT NOT NULL,
    PRIMARY KEY (subject, kind, id)
) STRICT, WITHOUT ROWID;

-- With a rowid, these long rows are appended to the file, and only the index is written all over.
CREATE TABLE holdfast_ledger (
    sku       TEXT NOT NULL,
    version   INTEGER NOT NULL,
    on_hand   INTEGER NOT NULL,
    held      INTEGER NOT NULL,
    made_at   INTEGER NOT NULL,
    movements TEXT NOT NULL,
    PRIMARY KEY (sku, version)
) STRICT;

CREATE TABLE holdfast_sales (
    made_at INTEGER,
    report  INTEGER,
    orders  INTEGER NOT NULL,
    PRIMARY KEY (made_at, report)
) STRICT, WITHOUT ROWID;
