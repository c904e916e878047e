package main

import (
	"bytes"
	"errors"
	"os"
)

// A lineFile holds only whole lines. A write that fails, or a crash, can leave half of
// one, and the record that was written next to it would be unreadable though committed.
type lineFile struct {
	*os.File
	// whole is where the last whole line ends.
	whole int64
}

func openLines(path string) (*lineFile, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600) //nolint:gosec // The user names it.
	if err != nil {
		return nil, err
	}
	whole, err := endOfLastLine(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &lineFile{file, whole}, nil
}

func endOfLastLine(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	block := make([]byte, 64<<10)
	for end := info.Size(); end > 0; {
		start := max(0, end-int64(len(block)))
		n, err := file.ReadAt(block[:end-start], start)
		if err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}

// append returns nil only when the lines are on disk, since their records are then committed.
func (f *lineFile) append(lines []byte) error {
	if err := f.Truncate(f.whole); err != nil {
		return err
	}
	if _, err := f.WriteAt(lines, f.whole); err != nil {
		return errors.Join(err, f.Truncate(f.whole))
	}
	if err := f.Sync(); err != nil {
		return err
	}
	f.whole += int64(len(lines))
	return nil
}
