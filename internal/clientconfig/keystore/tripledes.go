package keystore

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"  //nolint:gosec // The format of existing keys.
	"crypto/sha1" //nolint:gosec // The same.
	"encoding/asn1"
	"encoding/binary"
	"math/big"
	"slices"
	"unicode/utf16"
)

var oidSHA1TripleDES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}

const maxIterations = 1 << 22

// tripleDESKey is a key made with `openssl pkcs8 -v1 PBE-SHA1-3DES`. Kafka's Java client long read
// no newer scheme, so working keys use this one, for which no library has an exported reader.
type tripleDESKey struct {
	Scheme struct {
		ID         asn1.ObjectIdentifier
		Parameters struct {
			Salt       []byte
			Iterations int
		}
	}
	Encrypted []byte
}

func parseTripleDES(der []byte) (key tripleDESKey, ok bool) {
	_, err := asn1.Unmarshal(der, &key)
	return key, err == nil && key.Scheme.ID.Equal(oidSHA1TripleDES)
}

func (k tripleDESKey) decrypt(password string) ([]byte, error) {
	p := k.Scheme.Parameters
	if len(k.Encrypted) == 0 || len(k.Encrypted)%des.BlockSize != 0 || p.Iterations < 1 || p.Iterations > maxIterations {
		return nil, errDamaged
	}
	wide := bmpString(password)
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(derive(forKey, 3*des.BlockSize, p.Salt, wide, p.Iterations)) //nolint:gosec // See above.
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(k.Encrypted))
	cipher.NewCBCDecrypter(block, derive(forIV, des.BlockSize, p.Salt, wide, p.Iterations)).CryptBlocks(plain, k.Encrypted)

	// Each byte of PKCS7 padding is the padding's length. A wrong password leaves noise there.
	padding := plain[len(plain)-1]
	plain, padded := bytes.CutSuffix(plain, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 || padding > des.BlockSize {
		return nil, ErrKeyPassword
	}
	return plain, nil
}

// bmpString gives a password as PKCS12 takes it: in UTF-16, with a zero at its end.
func bmpString(password string) (wide []byte) {
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	return wide
}

// derive is the function of RFC 7292, appendix B.2.
func derive(purpose byte, size int, salt, password []byte, iterations int) []byte {
	const v = sha1.BlockSize
	stretch := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	input := slices.Concat(stretch(salt), stretch(password))
	var out []byte
	for len(out) < size {
		sum := sha1.Sum(slices.Concat(stretch([]byte{purpose}), input)) //nolint:gosec // See above.
		for range iterations - 1 {
			sum = sha1.Sum(sum[:]) //nolint:gosec // See above.
		}
		out = append(out, sum[:]...)
		step := new(big.Int).SetBytes(stretch(sum[:]))
		step.Add(step, big.NewInt(1))
		for part := range slices.Chunk(input, v) {
			total := new(big.Int).Add(new(big.Int).SetBytes(part), step)
			copy(part, total.FillBytes(make([]byte, v+1))[1:])
		}
	}
	return out[:size]
}
