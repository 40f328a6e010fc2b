// Package password makes the values of password(length), in every template
// language. They come from crypto/rand, and every one of a length is equally likely.
package password

import (
	"crypto/rand"
	"fmt"
)

const (
	// MinLength keeps a password long enough for redaction to search for it.
	MinLength = 8
	// MaxLength bounds what a facade that supplies the length can ask for.
	MaxLength = 1024

	// MaxCount is the most passwords in a Batch. Redaction searches for each.
	MaxCount = 10_000

	alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	// fair is the largest multiple of the size of the alphabet up to 256. Random bytes from
	// fair up are discarded, so that every character is equally likely.
	fair = 256 - 256%len(alphabet)
)

// CheckLength returns the error that New gives for a length, if any.
func CheckLength(length int64) error {
	if length < MinLength || length > MaxLength {
		return fmt.Errorf("the length of a password must be from %d to %d, not %d", MinLength, MaxLength, length)
	}
	return nil
}

// New returns length random ASCII letters and digits.
func New(length int64) (string, error) {
	if err := CheckLength(length); err != nil {
		return "", err
	}
	password := make([]byte, 0, length)
	random := make([]byte, length)
	for len(password) < len(random) {
		draw := random[len(password):]
		_, _ = rand.Read(draw) // it never fails
		for _, b := range draw {
			if int(b) < fair {
				password = append(password, alphabet[int(b)%len(alphabet)])
			}
		}
	}
	return string(password), nil
}

// Batch makes the passwords of one render, and remembers them for redaction. The
// zero Batch is ready. It is not safe for concurrent use.
type Batch struct {
	made []string
}

// New returns a password, as the function New does.
func (b *Batch) New(length int64) (string, error) {
	if len(b.made) == MaxCount {
		return "", fmt.Errorf("the limit of %d passwords a render is exceeded", MaxCount)
	}
	password, err := New(length)
	if err == nil {
		b.made = append(b.made, password)
	}
	return password, err
}

// Made returns the passwords so far.
func (b *Batch) Made() []string { return b.made }
