/* Comparing requests, and telling where one ends. */
#include "model/fs/requests.h"

#include "base/bytes.h"
#include "base/numbers.h"

#define PADDING_LIMIT 4
#define LONG_LENGTH_SIZE 4

static size_t id_size(const struct transaction *transaction, struct bytes rest)
{
    if (transaction->id_form == ID_DIGITS)
        return bytes_span((struct bytes){rest.data, MIN(rest.size, ID_LIMIT)}, is_digit);
    rest.size = MIN(rest.size, transaction->id.size);
    return transaction->id_form == ID_WORD ? bytes_span(rest, is_in_word) : rest.size;
}

long request_match(const struct transaction *transaction, struct bytes sent, struct bytes *id)
{
    struct span place =
        transaction->id.size ? transaction->id : (struct span){transaction->size, 0};
    struct bytes tail = bytes_from((struct bytes){transaction->request, transaction->size},
                                   place.offset + place.size);
    if (memcmp(sent.data, transaction->request, MIN(sent.size, place.offset)))
        return REQUEST_DIFFERS;
    if (sent.size < place.offset)
        return REQUEST_INCOMPLETE;
    struct bytes rest = bytes_from(sent, place.offset);
    *id = (struct bytes){rest.data, place.size ? id_size(transaction, rest) : 0};
    rest = bytes_from(rest, id->size);
    if (id->size < (transaction->id_form == ID_DIGITS ? 1 : place.size))
        return rest.size ? REQUEST_DIFFERS : REQUEST_INCOMPLETE;
    if (memcmp(rest.data, tail.data, MIN(rest.size, tail.size)))
        return REQUEST_DIFFERS;
    return rest.size < tail.size ? REQUEST_INCOMPLETE : (long)(place.offset + id->size + tail.size);
}

long request_size(const struct framing *framing, struct bytes sent)
{
    size_t header = framing->length.offset + framing->length.size;
    if (!header && !framing->base) {
        long end = bytes_find(sent, (struct bytes){(const uint8_t *)"\n", 1}, 0);
        return end < 0 ? REQUEST_INCOMPLETE : end + 1;
    }
    if (sent.size < header)
        return REQUEST_INCOMPLETE;
    uint64_t length = number_read_binary(sent.data + framing->length.offset, framing->format,
                                         framing->length.size);
    if (!length && !framing->base) {
        if (sent.size < header + LONG_LENGTH_SIZE)
            return REQUEST_INCOMPLETE;
        length = number_read_binary(sent.data + header, framing->format, LONG_LENGTH_SIZE);
    }
    uint64_t size = MAX(framing->base + framing->scale * length, header);
    return size <= sent.size ? (long)size : REQUEST_INCOMPLETE;
}

static uint32_t kind_of(const struct framing *framing, struct bytes request)
{
    struct bytes kind = bytes_from(request, framing->kind_offset);
    return (kind.size ? kind.data[0] << 8 : 0) | (kind.size > 1 ? kind.data[1] : 0);
}

bool request_gets_no_reply(const struct dialogue *dialogue, struct bytes request)
{
    uint32_t kind = kind_of(&dialogue->framing, request);
    return dialogue->unanswered_kinds[kind / 8] >> kind % 8 & 1;
}

bool request_differs_in_padding(const struct transaction *transaction, struct bytes request,
                                uint64_t stale)
{
    size_t differences = 0;
    if (request.size != transaction->size || *request.data != *transaction->request)
        return false;
    stale &= transaction->stale;
    for (size_t i = 0; i < request.size; i++, stale >>= 1)
        if (request.data[i] != transaction->request[i] &&
            (!(stale & 1) || ++differences > PADDING_LIMIT))
            return false;
    return true;
}

long request_distance(const struct framing *framing, const struct transaction *transaction,
                      struct bytes request)
{
    uint32_t difference = kind_of(framing, request) ^
                          kind_of(framing, (struct bytes){transaction->request, transaction->size});
    bool is_as_long = request.size == transaction->size;
    if (!transaction->count || difference >> 8 || (difference && !is_as_long))
        return REQUEST_DIFFERS;
    return difference ? 2 : !is_as_long;
}
