// Holdfast runs commands under distributed locks, inspects those locks, and serves stock that is
// never oversold. Run "holdfast help" for its commands.
package main

import "os"

// version is set at link time, with -ldflags "-X main.version=1.2.3".
var version string

func main() {
	os.Exit(execute(newRootCommand()))
}
