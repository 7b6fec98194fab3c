package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// baseConfig builds the part of pgconn's configuration that all attempts share.
// pgconn insists on parsing a string and fills its gaps from the environment,
// so the string names everything that it would otherwise look up.
func baseConfig(p params) (*pgconn.Config, error) {
	text := "host=/ port=1 user=x password=x sslmode=disable connect_timeout=0 target_session_attrs=any"
	keywords := []string{"sslcertmode", "sslnegotiation", "channel_binding", "require_auth", "min_protocol_version", "max_protocol_version"}
	if p["service"] != "" {
		keywords = append(keywords, "service", serviceFileKey)
	}
	for _, k := range keywords {
		text += " " + k + "=" + sqltext.ConnectionValue(p[k])
	}
	config, err := pgconn.ParseConfig(text)
	if err != nil {
		// Leave out the string, which the user did not write.
		_, reason, _ := strings.Cut(err.Error(), "`: ")
		return nil, fmt.Errorf("invalid connection setting: %s", reason)
	}
	config.User, config.Database, config.Password = p["user"], p["dbname"], ""
	config.RuntimeParams = startupParams(p)
	return config, nil
}

func startupParams(p params) map[string]string {
	startup := map[string]string{}
	for _, k := range []string{"application_name", "options", "client_encoding"} {
		if p[k] != "" {
			startup[k] = p[k]
		}
	}
	// The restore sets the archive's encoding anyway.
	if startup["client_encoding"] == "auto" {
		delete(startup, "client_encoding")
	}
	for variable, name := range map[string]string{"PGDATESTYLE": "datestyle", "PGTZ": "timezone", "PGGEQO": "geqo"} {
		if v := os.Getenv(variable); v != "" && !strings.EqualFold(v, "default") {
			startup[name] = v
		}
	}
	return startup
}

// negotiate tries the kinds of encryption that sslmode allows, in its order.
func (d *Dialer) negotiate(ctx context.Context, e endpoint, config *pgconn.Config) (*pgconn.PgConn, error) {
	encryptions, err := d.tls.encryptions(e.host)
	if err != nil {
		return nil, err
	}
	limited := ctx
	if d.transport.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, d.transport.timeout)
		defer cancel()
	}
	var failure error
	for _, encryption := range encryptions {
		conn, err := d.login(limited, e, config.Copy(), encryption)
		switch {
		case err == nil:
			if encryption == nil && failure != nil && !serverDeclinedTLS(failure) {
				d.warn(fmt.Sprintf("the connection is not encrypted, because TLS failed: %v; set sslmode=require to forbid plain text", failure))
			}
			return conn, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case limited.Err() != nil:
			return nil, fmt.Errorf("no answer within the connect_timeout of %v", d.transport.timeout)
		case !dependsOnEncryption(err):
			return nil, err
		case failure == nil || failure.Error() == err.Error() || serverLacksTLS(failure):
			failure = err
		default:
			failure = errors.Join(failure, err)
		}
	}
	return nil, failure
}

// dependsOnEncryption reports whether a login that failed might succeed with the other kind of encryption.
func dependsOnEncryption(err error) bool {
	_, unreachable := errors.AsType[dialError](err)
	code := sqlState(err)
	return !unreachable && !errors.Is(err, errNoPassword) && (code == "" || code == codeNotAuthorized)
}

func serverLacksTLS(err error) bool { return strings.Contains(err.Error(), "server refused TLS") }

// serverDeclinedTLS reports whether plain text is the server's own choice. Every
// translation of the server's refusal names pg_hba.conf.
func serverDeclinedTLS(err error) bool {
	return serverLacksTLS(err) || sqlState(err) == codeNotAuthorized && strings.Contains(err.Error(), "pg_hba.conf")
}

// login makes one attempt, which is in plain text if encryption is nil.
func (d *Dialer) login(ctx context.Context, e endpoint, config *pgconn.Config, encryption *tls.Config) (*pgconn.PgConn, error) {
	config.Host, config.Port, config.TLSConfig = e.label(), e.port, encryption
	config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{e.ip.String()}, nil }
	// Cancel requests come through here too.
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return d.transport.dial(ctx, e) }
	config.AfterNetConnect = finishHandshake
	watcher := watchAuthentication(config)
	conn, err := pgconn.ConnectConfig(ctx, config)
	switch {
	case watcher.passwordMissing:
		return nil, errNoPassword
	case err != nil:
		return nil, cause(err)
	}
	return conn, nil
}

// cause strips pgconn's wrappers, which repeat the address and hold the password.
func cause(err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr
	}
	if dialErr, ok := errors.AsType[dialError](err); ok {
		return dialErr
	}
	if tlsErr, ok := errors.AsType[tlsError](err); ok {
		return tlsErr
	}
	if strings.Contains(err.Error(), "failed GSS auth") {
		return errors.New("the server asks for GSSAPI authentication, which pgrush does not support; allow a password or certificate in pg_hba.conf")
	}
	if attempts, ok := errors.Unwrap(err).(interface{ Unwrap() []error }); ok {
		if reason := errors.Unwrap(attempts.Unwrap()[0]); reason != nil {
			return reason
		}
	}
	return errors.New(err.Error())
}
