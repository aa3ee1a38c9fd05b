/* Spends two seconds in gmp's or nettle's assembly, for libraries.py to sample. */
#include <gmp.h>
#include <nettle/chacha-poly1305.h>
#include <nettle/gcm.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <nettle/sha3.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void use_gmp(void)
{
    mpz_t base, modulus, result;
    mpz_inits(base, modulus, result, NULL);
    mpz_fac_ui(base, 400);
    mpz_fib_ui(modulus, 3001);
    mpz_powm(result, base, base, modulus);
    mpz_fac_ui(result, 30000);
    mpz_sqrt(base, result);
    mpz_gcd(modulus, base, result);
    free(mpz_get_str(NULL, 10, result));
    mpz_clears(base, modulus, result, NULL);
}

#define HASH(name)                                                                                 \
    do {                                                                                           \
        struct name##_ctx hash;                                                                    \
        name##_init(&hash);                                                                        \
        name##_update(&hash, sizeof data, data);                                                   \
        name##_digest(&hash, 16, data);                                                            \
    } while (0)

static void use_nettle(void)
{
    static uint8_t data[1 << 16];
    HASH(sha1);
    HASH(sha256);
    HASH(sha512);
    HASH(sha3_256);
    struct gcm_aes128_ctx gcm;
    gcm_aes128_set_key(&gcm, data);
    gcm_aes128_set_iv(&gcm, GCM_IV_SIZE, data);
    gcm_aes128_encrypt(&gcm, sizeof data, data, data);
    struct chacha_poly1305_ctx chacha;
    chacha_poly1305_set_key(&chacha, data);
    chacha_poly1305_set_nonce(&chacha, data);
    chacha_poly1305_encrypt(&chacha, sizeof data, data, data);
}

int main(int argc, char **argv)
{
    void (*use)(void) = argc > 1 && strcmp(argv[1], "gmp") == 0 ? use_gmp : use_nettle;
    while (clock() < 2 * CLOCKS_PER_SEC)
        use();
    return 0;
}
