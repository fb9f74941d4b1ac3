package rig

import "context"

// A Locator starts a server if need be, and returns a URL for locks on it.
type Locator func(context.Context) (string, error)

// Server locates a server that has one URL.
func Server[S interface{ URL() string }](start func() (S, error)) Locator {
	return func(context.Context) (string, error) {
		server, err := start()
		if err != nil {
			return "", err
		}
		return server.URL(), nil
	}
}

// Database locates a new database on the server at each call.
func Database[S interface {
	NewDatabase(context.Context) (string, error)
}](start func() (S, error)) Locator {
	return func(ctx context.Context) (string, error) {
		server, err := start()
		if err != nil {
			return "", err
		}
		return server.NewDatabase(ctx)
	}
}
