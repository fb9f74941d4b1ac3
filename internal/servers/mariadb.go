package servers

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
)

// MariaDB is a MariaDB server whose user "root" has no password. Its commits are durable.
type MariaDB struct {
	*Process
	client    string
	databases atomic.Int64
}

// StartMariaDB starts a server, with more arguments such as "--max-connections=500".
func StartMariaDB(ctx context.Context, args ...string) (*MariaDB, error) {
	var server, install string
	m := &MariaDB{}
	for name, path := range map[string]*string{"mariadbd": &server, "mariadb-install-db": &install, "mariadb": &m.client} {
		var err error
		if *path, err = find(MissingError{Program: name, Debian: "mariadb-server", Homebrew: "mariadb"}); err != nil {
			return nil, err
		}
	}
	p, err := Start(ctx, "mariadb", 1, func(p *Process) (Command, error) {
		common := []string{"--no-defaults", "--datadir=" + p.file("data"), "--tmpdir=" + p.Dir, "--innodb-log-file-size=32M"}
		if os.Geteuid() == 0 {
			common = append(common, "--user=root")
		}
		own := []string{"--bind-address=127.0.0.1", "--port=" + p.ports[0].String(), "--socket=" + p.file("socket"),
			"--max-connections=500", "--character-set-server=utf8mb4"}
		return Command{Path: server, Args: slices.Concat(common, own, args), Ready: greets(p)},
			p.tool(ctx, install, append(common, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	})
	if err != nil {
		return nil, err
	}
	m.Process = p
	return m, nil
}

// greets waits for the handshake, as the server listens before it has recovered.
func greets(p *Process) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := dial(ctx, p.Addr())
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
		return err
	}
}

// NewDatabase makes an empty database and returns its URL, mysql://root@host:port/name.
func (m *MariaDB) NewDatabase(ctx context.Context) (string, error) {
	name := fmt.Sprint("db", m.databases.Add(1))
	return "mysql://root@" + m.Addr() + "/" + name, m.tool(ctx, m.client, "--no-defaults", "--user=root",
		"--host=127.0.0.1", "--port="+m.ports[0].String(), "--execute=CREATE DATABASE "+name)
}
