package uring

// Sync queues a request of that name for a file or a folder, and waits for it.
func (q *Queue) Sync(file *File) error {
	done := make(chan error, 1)
	if err := q.Submit(&Request{Action: Sync, File: file, Done: func(_ int, err error) { done <- err }}); err != nil {
		return err
	}
	return <-done
}
