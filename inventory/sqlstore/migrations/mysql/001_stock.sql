-- Times are microseconds since 1970, and 0 means none. Text is VARBINARY, because the usual
-- collations ignore case and trailing spaces. MySQL commits each statement here by itself, so each
-- must be safe to repeat after a crash.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS holdfast_stock (
    sku                VARBINARY(255) PRIMARY KEY,
    on_hand            BIGINT NOT NULL,
    held               BIGINT NOT NULL,
    version            BIGINT NOT NULL,
    limit_per_customer BIGINT NOT NULL,
    limit_since        BIGINT NOT NULL,
    CONSTRAINT holdfast_never_oversold CHECK (0 <= held AND held <= on_hand)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_orders (
    id           VARBINARY(255) PRIMARY KEY,
    status       VARBINARY(16) NOT NULL,
    customer     VARBINARY(255) NOT NULL,
    items        MEDIUMBLOB NOT NULL,
    hold_seconds BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    expires_at   BIGINT NOT NULL,
    version      BIGINT NOT NULL,
    INDEX holdfast_orders_by_status (status, id),
    INDEX holdfast_orders_by_expiry (status, expires_at, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_purchases (
    sku       VARBINARY(255),
    customer  VARBINARY(255),
    placed_at BIGINT,
    order_id  VARBINARY(255),
    quantity  BIGINT NOT NULL CHECK (quantity >= 0),
    PRIMARY KEY (sku, customer, placed_at, order_id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_receipts (
    subject VARBINARY(255),
    kind    VARBINARY(16),
    id      VARBINARY(255),
    request VARBINARY(64) NOT NULL,
    PRIMARY KEY (subject, kind, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_ledger (
    sku       VARBINARY(255),
    version   BIGINT,
    on_hand   BIGINT NOT NULL,
    held      BIGINT NOT NULL,
    made_at   BIGINT NOT NULL,
    movements MEDIUMBLOB NOT NULL,
    PRIMARY KEY (sku, version)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_sales (
    made_at BIGINT,
    report  BIGINT,
    orders  BIGINT NOT NULL,
    PRIMARY KEY (made_at, report)
) ENGINE = InnoDB;
