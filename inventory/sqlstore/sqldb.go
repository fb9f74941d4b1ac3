package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

	"github.com/holdfast-go/holdfast/inventory"
)

// sqlDB is a database behind package database/sql. Its writers have connections of their own,
// because they need other settings than readers.
type sqlDB struct {
	readers, writers *pool
	// isConflict reports whether a statement failed because of another writer.
	isConflict func(error) bool
}

func (d sqlDB) read(ctx context.Context, queries ...query) error {
	return d.readers.query(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, queries...)
}

func (d sqlDB) probe(ctx context.Context, q query) error { return d.writers.query(ctx, nil, q) }

func (d sqlDB) write(ctx context.Context, statements ...statement) error {
	return d.writers.transact(ctx, nil, statements, func(i int, prepared *sql.Stmt, args []any) error {
		result, err := prepared.ExecContext(ctx, args...)
		if d.isConflict(err) {
			return fmt.Errorf("%w: %w", inventory.ErrConflict, err)
		} else if err != nil {
			return err
		}
		matched, err := result.RowsAffected()
		if want := statements[i].rows; err == nil && want > 0 && matched != int64(want) {
			return inventory.ErrConflict
		}
		return err
	})
}

func (d sqlDB) close() error { return errors.Join(d.readers.Close(), d.writers.Close()) }

// pool is connections and their prepared statements, of which there are a few dozen at most.
type pool struct {
	*sql.DB
	dialect  *dialect
	prepared sync.Map // SQL to *sql.Stmt
}

func newPool(connector driver.Connector, d *dialect, size int) *pool {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &pool{DB: db, dialect: d}
}

func (p *pool) query(ctx context.Context, options *sql.TxOptions, queries ...query) error {
	statements := pluck(queries, func(q *query) statement { return q.statement })
	return p.transact(ctx, options, statements, func(i int, prepared *sql.Stmt, args []any) error {
		rows, err := prepared.QueryContext(ctx, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := queries[i].row(rows.Scan); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// transact calls run for each statement in one transaction, and commits unless that fails.
func (p *pool) transact(ctx context.Context, options *sql.TxOptions, statements []statement, run func(int, *sql.Stmt, []any) error) (err error) {
	// Preparing needs a connection, so it cannot wait until the transaction has taken the only one.
	prepared, args := make([]*sql.Stmt, len(statements)), make([][]any, len(statements))
	for i, s := range statements {
		text := p.dialect.render(s)
		if prepared[i], err = p.prepare(ctx, text.String()); err != nil {
			return err
		}
		args[i] = text.args
	}
	tx, err := p.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only if the transaction has ended already
	for i := range statements {
		if err := run(i, tx.StmtContext(ctx, prepared[i]), args[i]); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func (p *pool) prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	if known, ok := p.prepared.Load(text); ok {
		return known.(*sql.Stmt), nil
	}
	prepared, err := p.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	if known, raced := p.prepared.LoadOrStore(text, prepared); raced {
		return known.(*sql.Stmt), prepared.Close()
	}
	return prepared, nil
}
