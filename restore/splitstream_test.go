package restore_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Each test here comes between the server and the streams of a split.

// interceptSecond returns a URL for db. What its second connection sends is shown to intercept, once the server has it.
func interceptSecond(t *testing.T, db database, intercept func(client net.Conn, sent []byte)) string {
	t.Helper()
	return interceptEach(t, db, func(number int, client net.Conn, sent []byte, forward func()) {
		forward()
		if number == 2 {
			intercept(client, sent)
		}
	})
}

// interceptEach is interceptSecond for every connection. They are numbered from 1, and intercept must forward what was sent.
func interceptEach(t *testing.T, db database, intercept func(number int, client net.Conn, sent []byte, forward func())) string {
	t.Helper()
	config, err := pgconn.ParseConfig(db.url())
	restoretest.Require(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn, number int) {
		defer func() { _ = client.Close() }()
		network, address := pgconn.NetworkAddress(config.Host, config.Port)
		server, err := net.Dial(network, address)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(client, server) }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			intercept(number, client, buffer[:n], func() { _, _ = server.Write(buffer[:n]) })
		}
	}
	go func() {
		for number := 1; ; number++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(client, number)
		}
	}()
	return fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", config.User, listener.Addr(), db.name)
}

// backendsSQL counts the database's server processes that meet a condition.
const backendsSQL = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "

func TestUndoingASplitEndsAStreamThatLingers(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t, "-Z0"), way{jobs: 2, split: true})
	copying, hangUp := make(chan struct{}), make(chan struct{})
	o.Target.Database = interceptSecond(t, db, func(client net.Conn, sent []byte) {
		if bytes.Contains(sent, []byte("COPY public.big")) {
			close(copying)
			<-hangUp
			_ = client.Close()
			<-t.Context().Done() // the server goes on waiting for rows
		}
	})
	warnings := warningsOf(&o)
	split := pauseASplit(t, db, o)
	<-copying
	close(hangUp)
	split.proceed()
	if _, err := split.wait(); !errors.Is(err, restore.ErrConnectionLost) || len(*warnings) > 0 {
		t.Errorf("got %v, and warnings %q", err, *warnings)
	}
	db.want(t, "SELECT count(*) FROM big", "0")
	db.await(t, backendsSQL+"query LIKE 'COPY%'", "0")
}

func TestASplitNeverWaitsForAStreamThatWaitsForALock(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t, "-Z0"), way{jobs: 2, split: true})
	// The second stream is held up until another session has asked for its lock.
	lockWanted := make(chan struct{})
	o.Target.Database = interceptSecond(t, db, func(net.Conn, []byte) { <-lockWanted })
	split := pauseASplit(t, db, o)
	db.await(t, backendsSQL+"query LIKE 'COPY%'", "1")
	index := connectTo(t, db.url()).Exec(t.Context(), "CREATE INDEX ON big (id)")
	db.await(t, backendsSQL+"wait_event_type = 'Lock' AND query LIKE 'CREATE INDEX%'", "1")
	close(lockWanted)
	db.await(t, backendsSQL+"query = 'ROLLBACK'", "1")
	split.proceed()
	if report, err := split.wait(); err != nil || len(report.Errors) > 0 {
		t.Errorf("got %v, %+v", err, report.Errors)
	}
	restoretest.Require(t, index.Close())
	db.want(t, "SELECT count(*) FROM big", "20000")
}

// The last commit of a split goes through, and its answer is lost. The undo then removes rows that the ledger calls loaded.
func TestASplitThatIsUndoneAfterItsLastCommitIsLoadedAgain(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t, "-Z0"), way{jobs: 2, split: true})
	cutOff := o
	cutOff.Target.Database = interceptEach(t, db, func(_ int, client net.Conn, sent []byte, forward func()) {
		if !bytes.Contains(sent, []byte("'load'")) || !bytes.Contains(sent, []byte("COMMIT")) {
			forward()
			return
		}
		_ = client.SetWriteDeadline(time.Unix(1, 0)) // no answer gets through
		forward()
		await(t, func() bool {
			recorded, _ := db.server.Exec(db.name, "SELECT count(*) FROM pgrush_ledger.step WHERE kind = 'load'")
			return recorded == "1"
		})
		_ = client.Close()
	})
	if _, err := restore.Run(t.Context(), cutOff); err == nil {
		t.Fatal("the run outlived its connection")
	}
	db.want(t, "SELECT count(*) FROM big", "0")
	mustSucceed(t, resumed(o))
	db.mustEqualSource(t, source)
}
