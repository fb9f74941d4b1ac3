package pglock

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/jackc/pgx/v5"
)

func channel(session string) string { return "holdfast_" + session }

func (d database) Listen(ctx context.Context, session string, wake func(name string)) error {
	pooled, err := d.Acquire(ctx)
	if err != nil {
		return err
	}
	defer pooled.Release()
	conn := pooled.Conn()

	// A pooler makes up the process id that it greets with. LISTEN would stay behind on one of its
	// server connections, and send our wake-ups to whoever borrows that next.
	var pid uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&pid); err != nil {
		return err
	}
	if pid != conn.PgConn().PID() {
		return errors.ErrUnsupported
	}

	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{channel(session)}.Sanitize()); err != nil {
		return err
	}
	wake("")
	for {
		notice, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if name, err := hex.DecodeString(notice.Payload); err == nil {
			wake(string(name))
		}
	}
}
