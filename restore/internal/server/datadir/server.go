package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	rulesFile = workDir + "/pg_hba.conf"
	logFile   = workDir + "/server.log"
	// Port is only part of the socket's name.
	Port = "5432"
)

// privateSettings go on the server's command line, so they beat the configuration and are not left in it.
func (c *Cluster) privateSettings() []setting {
	settings := []setting{
		{"config_file", c.home.at(configFile)}, {"data_directory", c.home.at(contentDir)},
		// Only the account can enter the socket's directory, so whoever gets there is trusted.
		{"listen_addresses", ""}, {"port", Port}, {"unix_socket_directories", quoteWord(c.socketDir)},
		{"unix_socket_permissions", "0700"}, {"unix_socket_group", ""}, {"hba_file", c.home.at(rulesFile)}, {"ssl", "off"},
		// Nothing reaches out, or runs by itself.
		{"max_wal_senders", "0"}, {"max_logical_replication_workers", "0"}, {"archive_mode", "off"},
		{"synchronous_standby_names", ""}, {"autovacuum", "off"},
		// Statements can hold passwords, and the end of the log is shown after a failure.
		{"logging_collector", "off"}, {"log_destination", "stderr"}, {"log_statement", "none"}, {"log_min_error_statement", "panic"},
		{"log_min_duration_statement", "-1"}, {"log_min_messages", "log"}, {"log_checkpoints", "off"}, {"log_line_prefix", ""}, {"lc_messages", "C"},
		// After a crash the run starts over, and at its end every file is flushed.
		{"fsync", "off"}, {"full_page_writes", "off"}, {"wal_level", "minimal"}, {"checkpoint_timeout", "1d"}, {"restart_after_crash", "off"},
	}
	if c.install.Major >= 17 {
		settings = append(settings, setting{"summarize_wal", "off"})
	}
	// Schedulers such as pg_cron's are preloaded, and need a worker's slot. Without them, the slots help to build indexes.
	if c.options.sets("shared_preload_libraries") {
		settings = append(settings, setting{"max_worker_processes", "0"})
	}
	tuning := []setting{{"max_connections", strconv.Itoa(max(100, 2*c.cfg.Jobs))}, {"max_locks_per_transaction", "512"}, {"maintenance_work_mem", "256MB"}}
	// ANALYZE samples pages that are in no cache. Three I/O workers fetch fewer at once than the kernel does.
	if c.install.Major >= 18 {
		tuning = append(tuning, setting{"io_method", "sync"}, setting{"maintenance_io_concurrency", "128"})
	}
	for _, unlessSet := range tuning {
		if !c.options.sets(unlessSet.name) {
			settings = append(settings, unlessSet)
		}
	}
	return settings
}

// Start returns once the private server takes connections.
func (c *Cluster) Start(ctx context.Context) error {
	if err := errors.Join(c.home.write(rulesFile, "local all all trust\n"), c.home.write(logFile, "")); err != nil {
		return err
	}
	log, err := c.home.root.OpenFile(logFile, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	args := []string{"-D", c.home.at(contentDir)}
	for _, s := range c.privateSettings() {
		args = append(args, "-c", s.name+"="+s.value)
	}
	cmd := c.command("postgres", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	server, err := c.guard.start(cmd)
	if err != nil {
		return fmt.Errorf("could not start the server: %w", err)
	}
	for c.server = server; !c.isReady(); {
		select {
		case <-server.ended:
			return fmt.Errorf("the server did not start: %s", c.LastWords())
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

// isReady reads the server's state where pg_ctl does.
func (c *Cluster) isReady() bool {
	const stateLine = 7
	text, _ := c.home.root.ReadFile(contentDir + "/postmaster.pid") // it may not be there yet
	lines := strings.Split(string(text), "\n")
	return len(lines) > stateLine && strings.TrimSpace(lines[stateLine]) == "ready"
}

// Stop shuts the server down cleanly.
func (c *Cluster) Stop(ctx context.Context) error {
	c.server.shutDown()
	select {
	case <-c.server.ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.server.err != nil {
		return fmt.Errorf("the server did not stop cleanly: %s", c.LastWords())
	}
	return nil
}

// Abort ends the server at once. Any goroutine may call it once Start has returned.
func (c *Cluster) Abort() {
	if c.server != nil {
		c.server.abort()
	}
}

// LastWords returns the lines at the end of the server's log that may tell why it has ended.
func (c *Cluster) LastWords() string {
	const tailBytes, maxLines = 16 << 10, 4
	log, err := c.home.root.Open(logFile)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = log.Close() }()
	_, _ = log.Seek(-tailBytes, io.SeekEnd) // a shorter one is read whole
	tail, _ := io.ReadAll(log)
	lines := slices.DeleteFunc(strings.Split(string(tail), "\n"), func(line string) bool {
		return !slices.ContainsFunc([]string{"FATAL:", "PANIC:", "terminated by", "invalid ", "unrecognized "}, func(sign string) bool { return strings.Contains(line, sign) })
	})
	if len(lines) == 0 {
		return "its log gives no reason, as happens when the disk is full"
	}
	return strings.Join(lines[:min(len(lines), maxLines)], "\n")
}
