package keystore

import (
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/headway/headway/internal/textfile"
)

// A block in a properties file has lost its line breaks, or has \n in their place.
var (
	pemBlock  = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	pemCipher = regexp.MustCompile(`DEK-Info: *(\S+)`)
)

func readPEM(data []byte, password string, withKeys bool) (Store, error) {
	text, err := textfile.DecodeASCII(data)
	if err != nil {
		return Store{}, errDamaged
	}
	blocks := pemBlock.FindAllStringSubmatch(strings.ReplaceAll(text, `\n`, "\n"), -1)
	if blocks == nil {
		return Store{}, errDamaged
	}
	var store Store
	for _, match := range blocks {
		block, err := decodeBlock(match[1], match[2])
		switch {
		case err != nil:
			return Store{}, err
		case strings.HasSuffix(block.Type, "CERTIFICATE"):
			// OpenSSL's TRUSTED CERTIFICATE has more after the certificate.
			var certificate asn1.RawValue
			if _, err := asn1.Unmarshal(block.Bytes, &certificate); err == nil {
				store.addCertificate(certificate.FullBytes)
			}
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && withKeys:
			key, err := openKey(block, password)
			if err != nil {
				return Store{}, err
			}
			store.Keys = append(store.Keys, key)
		}
	}
	return store, nil
}

func decodeBlock(kind, body string) (block *pem.Block, err error) {
	block = &pem.Block{Type: kind}
	if at := pemCipher.FindStringSubmatchIndex(body); at != nil {
		block.Headers = map[string]string{"DEK-Info": body[at[2]:at[3]]}
		body = body[at[1]:]
	}
	block.Bytes, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
	if err != nil {
		return nil, errors.New("a PEM block is damaged")
	}
	return block, nil
}

func openKey(block *pem.Block, password string) (crypto.Signer, error) {
	switch {
	case block.Headers != nil:
		der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // Weak, but such keys exist.
		return decrypted(der, err)
	case block.Type != "ENCRYPTED PRIVATE KEY":
		return parseKey(block.Bytes)
	case password == "":
		return nil, ErrKeyPassword
	}
	if key, ok := parseTripleDES(block.Bytes); ok {
		der, err := key.decrypt(password)
		if err != nil {
			return nil, err
		}
		return decrypted(der, nil)
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
	switch {
	case err == nil:
		return signer(key)
	case strings.Contains(err.Error(), "supported"):
		return nil, fmt.Errorf("%w: convert the key with `openssl pkcs8 -topk8 -v2 aes256 -in FILE -out new.key`", err)
	}
	return nil, ErrKeyPassword
}

// decrypted blames the password for what is no key: a wrong one often decrypts without an error.
func decrypted(der []byte, err error) (crypto.Signer, error) {
	if err != nil {
		return nil, ErrKeyPassword
	}
	key, err := parseKey(der)
	if err != nil {
		return nil, ErrKeyPassword
	}
	return key, nil
}
