package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// migrate brings the tables up to date. The caller holds a lock that keeps other processes from
// doing the same: goose's own locks poll by the second, and there is none for SQLite.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, folder string, log *slog.Logger) error {
	files, err := fs.Sub(migrations, "migrations/"+folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files,
		goose.WithTableName("holdfast_stock_migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	switch current, known, err := provider.GetVersions(ctx); {
	case err != nil:
		return fmt.Errorf("migrate: %w", err)
	case current > known:
		return fmt.Errorf("its tables are at version %d, and this program knows only up to %d: upgrade it", current, known)
	}
	applied, err := provider.Up(ctx)
	if err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	for _, result := range applied {
		log.Info("migrated the store", "version", result.Source.Version)
	}
	return nil
}
