// Package mysqlurl turns a mysql:// URL into the driver's settings, for locks and stores alike.
package mysqlurl

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/holdfast-go/holdfast/internal/urlopt"
)

// Config takes the options tls, ca, cert and key, and refuses any other that the caller has not
// taken. A base that is not nil turns TLS on.
func Config(u *urlopt.URL, base *tls.Config) (*mysql.Config, error) {
	hosts, err := u.Hosts("3306")
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = u.User, u.Password, strings.TrimPrefix(u.Path, "/")
	config.Net, config.Addr = "tcp", hosts[0]
	config.RejectReadOnly = true // after a failover, connect again
	secure := u.Take("tls")
	if len(hosts) > 1 || config.DBName == "" || !slices.Contains([]string{"", "true", "false"}, secure) {
		return nil, urlopt.Invalid("a MySQL URL is mysql://user:password@host/database, with one host, and tls=true or tls=false")
	}
	if config.TLS, err = u.TLS(secure == "true", base); err != nil {
		return nil, err
	}
	return config, u.Done()
}
