package skip

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/headway/headway/internal/longjson"
	"github.com/headway/headway/internal/names"
)

const (
	lineFormat  = "headway.skip"
	lineVersion = 1
	lineStart   = `{"format":"` + lineFormat + `"`
	// lineBytes is the most of a saved line that is held when the file is read.
	lineBytes = 1 << 20
	private   = 0o600
)

// line is one saved record. Files outlive the program that wrote them, and
// docs/dead-letters.md promises this shape. Bytes are in base64, and nil is null.
type line struct {
	Format      string    `json:"format"`
	Version     int       `json:"version"`
	SavedAt     time.Time `json:"saved_at"`
	Group       string    `json:"group"`
	Topic       string    `json:"topic"`
	Partition   int32     `json:"partition"`
	Offset      int64     `json:"offset"`
	TimestampMs int64     `json:"timestamp_ms"`
	Key         []byte    `json:"key_base64"`
	Value       []byte    `json:"value_base64"`
	Headers     []header  `json:"headers"`
	Undo        string    `json:"undo"`
}

type header struct {
	Key   string `json:"key"`
	Value []byte `json:"value_base64"`
}

// File is the path of a file that saved records are appended to, a line each.
type File string

func (f File) String() string { return "file " + string(f) }

func (f File) check(context.Context, *Plan) error {
	info, err := os.Stat(string(f))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(string(f)))
		return err
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	}
	file, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(lineStart))))
	if err == nil && !bytes.HasPrefix([]byte(lineStart), start) {
		return errors.New("it holds something other than skipped records")
	}
	return err
}

func (f File) earlier(_ context.Context, plan *Plan) ([]pastSkip, error) {
	file, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	var skips []pastSkip
	for lines := bufio.NewReaderSize(file, lineBytes); ; {
		text, err := readLine(lines)
		// A line that does not parse is from a save that failed, and moved nothing.
		var l line
		parsed := json.Unmarshal(text, &l) == nil
		if parsed && l.Group == names.Escape(plan.Group) && l.Topic == plan.Topic && l.Partition == plan.Partition {
			skips = append(skips, pastSkip{l.Offset, l.SavedAt})
		}
		if errors.Is(err, io.EOF) {
			return skips, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// readLine returns the next line or, of a long one, the fields that come before the record's bytes.
func readLine(lines *bufio.Reader) ([]byte, error) {
	text, err := lines.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return text, err
	}
	start, _, _ := bytes.Cut(text, []byte(`,"key_base64":`))
	text = append(bytes.Clone(start), '}')
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = lines.ReadSlice('\n')
	}
	return text, err
}

func (f File) save(_ context.Context, plan *Plan) (*Receipt, error) {
	r := plan.Record
	document := longjson.New(func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text) + "\n", err
	})
	saved := line{
		Format: lineFormat, Version: lineVersion, SavedAt: time.Now().UTC(),
		Group: names.Escape(plan.Group), Topic: r.Topic, Partition: r.Partition, Offset: r.Offset,
		TimestampMs: r.Timestamp.UnixMilli(), Key: document.Bytes(r.Key), Value: document.Bytes(r.Value),
		Headers: []header{}, Undo: plan.Undo().String(),
	}
	for _, h := range r.Headers {
		saved.Headers = append(saved.Headers, header{*document.Text([]byte(h.Key), names.Escape), document.Bytes(h.Value)})
	}
	file, err := os.OpenFile(string(f), os.O_RDWR|os.O_APPEND|os.O_CREATE, private)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(appendLine(file, document, saved), file.Close(), syncFolder(filepath.Dir(string(f)))); err != nil {
		return nil, err
	}
	return &Receipt{File: string(f)}, nil
}

func appendLine(file *os.File, document *longjson.Document, saved line) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	if err := file.Chmod(private); err != nil {
		return err
	}
	if size := info.Size(); size > 0 {
		var last [1]byte
		if _, err := file.ReadAt(last[:], size-1); err != nil {
			return err
		}
		if last[0] != '\n' { // An earlier save was cut short.
			if _, err := file.WriteString("\n"); err != nil {
				return err
			}
		}
	}
	if err := document.Write(file, saved); err != nil {
		return err
	}
	return file.Sync()
}

// syncFolder makes a new file's name as durable as its contents.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // It cannot sync a folder.
		return nil
	}
	folder, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
