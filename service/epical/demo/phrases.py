"""The pieces that the demo's tickets are made from. `{name}` stands for one of `SLOTS[name]`."""

from typing import NamedTuple


class Topic(NamedTuple):
    label: str
    weight: int
    subjects: str
    sentences: str
    """Like `subjects`, alternatives with `|` between them."""


SLOTS = {
    "amount": "$9|$12|$29|$49|$99|$240|€15|€35|€120|£19|£60",
    "app": "the web app|the desktop app|the Android app|the iPhone app|Safari|Firefox|Chrome",
    "card": "card|Visa|Mastercard|company card|debit card|bank account",
    "colleague": "a colleague|our new hire|my manager|a contractor|our intern|the team lead",
    "document": "invoice|receipt|statement|credit note",
    "error": "error 500|a blank screen|a timeout|a spinner that never stops|a stack trace|error 502",
    "file": "CSV|PDF|spreadsheet|image|archive|attachment",
    "parcel": "parcel|package|order|delivery|box|shipment",
    "product": "card reader|label printer|scanner|receipt printer|tablet stand|charging dock",
    "screen": "dashboard|calendar|search page|report builder|inbox|stock list|editor",
    "when": "today|yesterday|on Monday|last week|this morning|on Friday|two days ago|last month",
}

TOPICS = {
    "charges": Topic(
        "billing",
        13,
        "Charged twice|Unexpected charge|Refund please|Wrong amount|Payment declined",
        "You charged my {card} twice {when}.|I see a charge of {amount} that I did not expect."
        "|Please refund the {amount} you took {when}.|My {card} was declined but the bank sees no problem."
        "|I was billed {amount} after I cancelled.|The refund you promised has not reached my {card}."
        "|Why did the price go up to {amount}?|The discount was never applied to my payment.",
    ),
    "invoices": Topic(
        "billing",
        11,
        "Invoice question|Need a receipt|VAT number|Annual billing|Tax on our invoice",
        "Could you send the {document} for what we paid {when}?|Our VAT number is not on the {document}."
        "|The {document} shows {amount}, but we paid less.|We would like to pay yearly instead of monthly."
        "|Finance needs a purchase order on every {document}.|We are tax exempt and still paid sales tax."
        "|Can we pay by bank transfer instead of by {card}?|The {document} has our old company address.",
    ),
    "crashes": Topic(
        "technical",
        15,
        "App crashes|Page will not load|Very slow|Bug report|Broken since the update",
        "The {screen} shows {error} in {app}.|Since the update {when}, {app} crashes at start."
        "|The {screen} takes a minute to load.|Uploading a {file} ends in {error}."
        "|The save button does nothing in {app}.|The {screen} freezes when I scroll."
        "|I cleared the cache and still get {error}.|Dates in the {screen} are off by one day.",
    ),
    "integrations": Topic(
        "technical",
        11,
        "API errors|Sync stopped|Webhook trouble|Export fails|Import problem",
        "Our API calls began to return {error} {when}.|The sync with our shop stopped {when}."
        "|Webhooks arrive late or not at all.|The {file} export comes out empty."
        "|Importing a {file} makes duplicate rows.|We hit the rate limit with very few requests."
        "|The {product} loses its Bluetooth connection to {app}.|The plug-in breaks the {screen}.",
    ),
    "signing_in": Topic(
        "account",
        13,
        "Cannot sign in|Password reset|Locked out|Two-factor code|Suspicious login",
        "I forgot my password and the reset email never arrives.|I have been locked out of {app}."
        "|I lost the phone with my two-factor codes.|Someone signed in as me {when} from another country."
        "|The login link says that it has expired.|Single sign-on does not recognise {colleague}."
        "|My username is not accepted any more.|The verification code goes to my old number.",
    ),
    "members": Topic(
        "account",
        10,
        "Add a user|Change the owner|Delete my profile|Permissions|New email address",
        "How do I invite {colleague} to our workspace?|Please make {colleague} the owner."
        "|I want my profile and personal data deleted.|We need admin rights for {colleague}."
        "|I need to change the email address on my profile.|Please remove {colleague}, who left {when}."
        "|Can you merge my two workspaces?|Guests should not have permission to open the {screen}.",
    ),
    "deliveries": Topic(
        "shipping",
        12,
        "Where is my order|Late delivery|Tracking number|Wrong address|Held at customs",
        "My {parcel} was due {when} and has not come.|Tracking has not moved for the {product} I ordered."
        "|The courier left the {parcel} at the wrong address.|Can you send the {product} by express?"
        "|The {parcel} is stuck at customs.|It says delivered, but there is no {parcel} here."
        "|Do you ship the {product} abroad?|I missed the driver {when} and need another delivery slot.",
    ),
    "returns": Topic(
        "shipping",
        7,
        "Arrived damaged|Wrong item|Return label|Missing part|Exchange",
        "The {product} arrived with a cracked case.|I ordered a {product} and got something else."
        "|Please send a return label for the {product}.|The cable was missing from the {parcel}."
        "|The {parcel} was crushed and wet.|I posted the {product} back {when}; has the warehouse got it?",
    ),
}

# Money was taken, a page failed and access is gone: three teams could each say that it is not theirs.
AMBIGUOUS = Topic(
    "billing",
    0,
    "Gift voucher|Voucher will not redeem|Voucher balance gone|Prepaid voucher|Voucher locked",
    "I redeemed a gift voucher {when}, got {error}, and now the balance is gone."
    "|My prepaid voucher for {amount} is tied to a login that I cannot open."
    "|The gift voucher came in the {parcel}, but {app} will not redeem it."
    "|Redeeming a voucher locked my workspace, and the balance shows zero."
    "|The voucher balance vanished when {colleague} became the owner."
    "|Scanning the gift voucher crashes {app}, and now it counts as redeemed.",
)

PLAIN_SUBJECTS = "Help|Question|Urgent|Problem|Quick question|Following up|Please look at this|Not happy"
OPENINGS = "Hi,|Hello,|Good morning.|Hi team,|Sorry to bother you.|This is my second message.|Hey,"
CLOSINGS = (
    "Thanks!|Please advise.|This is urgent.|Any help is welcome.|Can you look into it?"
    "|We have been customers for years.|I could not find this in the help pages.|Thank you in advance."
)
ASIDES = (
    "The {document} was fine, by the way.|I can sign in without trouble.|The {parcel} came on time."
    "|I mostly use {app}.|We pay {amount} a month.|I heard about this from {colleague}."
    "|The {screen} works well otherwise.|We also own a {product}.|I already changed my password."
)
