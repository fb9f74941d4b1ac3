package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/holdfast-go/holdfast/inventory"
)

// sqlDB is a database behind package database/sql. Its writers have connections of their own,
// because they need other settings than readers.
type sqlDB struct {
	readers, writers *sql.DB
	dialect          *dialect
	// isConflict reports whether a statement failed because of another writer.
	isConflict func(error) bool
}

func (d sqlDB) read(ctx context.Context, queries ...query) error {
	tx, err := d.readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	for _, q := range queries {
		if err := d.each(ctx, tx, q); err != nil {
			return err
		}
	}
	return nil
}

func (d sqlDB) each(ctx context.Context, tx *sql.Tx, q query) error {
	text := d.dialect.render(q.statement)
	rows, err := tx.QueryContext(ctx, text.String(), text.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := q.row(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (d sqlDB) write(ctx context.Context, statements ...statement) error {
	tx, err := d.writers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only if the transaction has ended already
	for _, s := range statements {
		text := d.dialect.render(s)
		result, err := tx.ExecContext(ctx, text.String(), text.args...)
		if err != nil {
			return d.classify(err)
		}
		switch matched, err := result.RowsAffected(); {
		case err != nil:
			return err
		case s.rows > 0 && matched != int64(s.rows):
			return inventory.ErrConflict
		}
	}
	return tx.Commit()
}

func (d sqlDB) classify(err error) error {
	if d.isConflict(err) {
		return fmt.Errorf("%w: %w", inventory.ErrConflict, err)
	}
	return err
}

func (d sqlDB) close() error { return errors.Join(d.readers.Close(), d.writers.Close()) }

func pool(connector driver.Connector, size int) *sql.DB {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}
