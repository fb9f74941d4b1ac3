package etcdlock

import (
	"context"
	"errors"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// login keeps a connection logged in. The etcd client would do so itself, but it sends its stale
// token along with the password, which etcd 3.4.23 refuses: after a restart it never gets back in.
type login struct {
	user, password string
	token          atomic.Pointer[string] // nil before the first login; empty if the server wants none
}

func (l *login) dialOptions() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithPerRPCCredentials(l), grpc.WithChainUnaryInterceptor(l.intercept)}
}

func (l *login) RequireTransportSecurity() bool { return false }

func (l *login) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	call, _ := credentials.RequestInfoFromContext(ctx)
	token := l.token.Load()
	if token == nil || *token == "" || call.Method == pb.Auth_Authenticate_FullMethodName {
		return nil, nil
	}
	return map[string]string{rpctypes.TokenFieldNameGRPC: *token}, nil
}

func (l *login) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if l.token.Load() != nil {
		if err := invoke(ctx, method, request, reply, conn, opts...); !needsLogin(rpctypes.Error(err)) {
			return err
		}
	}
	var granted pb.AuthenticateResponse
	err := invoke(ctx, pb.Auth_Authenticate_FullMethodName, &pb.AuthenticateRequest{Name: l.user, Password: l.password}, &granted, conn, opts...)
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return err
	}
	l.token.Store(&granted.Token)
	return invoke(ctx, method, request, reply, conn, opts...)
}

func needsLogin(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}
