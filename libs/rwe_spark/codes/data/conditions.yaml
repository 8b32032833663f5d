# Condition code sets: model-compiled, not clinician-reviewed. docs/codes.md gives the sources.
# ICD codes match by prefix; SNOMED, HCPCS and LOINC codes match exactly.

# The 17 Charlson categories

myocardial_infarction:
  label: Myocardial infarction
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["410", "412"]
    ICD10CM: ["I21", "I22", "I252"]
    SNOMED: ["22298006", "57054005", "401303003", "401314000", "399211009", "129574000"]

heart_failure:
  label: Heart failure
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["39891", "40201", "40211", "40291", "40401", "40403", "40411", "40413", "40491",
      "40493", "4254", "4255", "4257", "4258", "4259", "428"]
    ICD10CM: ["I43", "I50", "I099", "I110", "I130", "I132", "I255", "I420", "I425", "I426", "I427",
      "I428", "I429", "P290"]
    SNOMED: ["84114007", "88805009", "42343007"]

peripheral_vascular_disease:
  label: Peripheral vascular disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["0930", "4373", "440", "441", "4431", "4432", "4438", "4439", "4471", "5571", "5579",
      "V434"]
    ICD10CM: ["I70", "I71", "I731", "I738", "I739", "I771", "I790", "I792", "K551", "K558", "K559",
      "Z958", "Z959"]
    SNOMED: ["400047006", "399957001", "840580004", "67362008", "51274000", "81817003"]

cerebrovascular_disease:
  label: Cerebrovascular disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["36234", "430", "431", "432", "433", "434", "435", "436", "437", "438"]
    ICD10CM: ["G45", "G46", "I60", "I61", "I62", "I63", "I64", "I65", "I66", "I67", "I68", "I69",
      "H340"]
    SNOMED: ["62914000", "230690007", "266257000", "432504007", "422504002", "195239002"]

dementia:
  label: Dementia
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["290", "2941", "3312"]
    ICD10CM: ["F00", "F01", "F02", "F03", "G30", "F051", "G311"]
    SNOMED: ["52448006", "26929004", "230265002"]

chronic_pulmonary_disease:
  label: Chronic pulmonary disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["4168", "4169", "490", "491", "492", "493", "494", "495", "496", "500", "501", "502",
      "503", "504", "505", "5064", "5081", "5088"]
    ICD10CM: ["J40", "J41", "J42", "J43", "J44", "J45", "J46", "J47", "J60", "J61", "J62", "J63",
      "J64", "J65", "J66", "J67", "I278", "I279", "J684", "J701", "J703"]
    SNOMED: ["13645005", "185086009", "87433001", "63480004", "195967001", "233678006", "12295008"]

connective_tissue_disease:
  label: Connective tissue disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["4465", "7100", "7101", "7102", "7103", "7104", "7140", "7141", "7142", "7148", "725"]
    ICD10CM: ["M05", "M32", "M33", "M34", "M06", "M315", "M351", "M353", "M360"]
    SNOMED: ["69896004", "200936003", "55464009", "89155008", "31384009", "396230008", "65323003"]

peptic_ulcer_disease:
  label: Peptic ulcer disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["531", "532", "533", "534"]
    ICD10CM: ["K25", "K26", "K27", "K28"]
    SNOMED: ["13200003", "397825006", "51868009"]

mild_liver_disease:
  label: Mild liver disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["07022", "07023", "07032", "07033", "07044", "07054", "0706", "0709", "570", "571",
      "5733", "5734", "5738", "5739", "V427"]
    ICD10CM: ["B18", "K73", "K74", "K700", "K701", "K702", "K703", "K709", "K717", "K713", "K714",
      "K715", "K760", "K762", "K763", "K764", "K768", "K769", "Z944"]
    SNOMED: ["328383001", "19943007", "128302006", "61977001", "76783007", "197321007"]

diabetes_uncomplicated:
  label: Diabetes without chronic complications
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["2500", "2501", "2502", "2503", "2508", "2509"]
    ICD10CM: ["E100", "E101", "E106", "E108", "E109", "E110", "E111", "E116", "E118", "E119",
      "E120", "E121", "E126", "E128", "E129", "E130", "E131", "E136", "E138", "E139", "E140",
      "E141", "E146", "E148", "E149"]
    SNOMED: ["44054006", "46635009", "111552007", "313436004", "313435000"]

diabetes_complicated:
  label: Diabetes with chronic complications
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["2504", "2505", "2506", "2507"]
    ICD10CM: ["E102", "E103", "E104", "E105", "E107", "E112", "E113", "E114", "E115", "E117",
      "E122", "E123", "E124", "E125", "E127", "E132", "E133", "E134", "E135", "E137", "E142",
      "E143", "E144", "E145", "E147"]
    SNOMED: ["127013003", "25093002", "422088007", "421895002", "4855003", "230572002", "420279001",
      "421326000", "422099009", "422034002", "1551000119108", "1501000119109", "97331000119101",
      "368581000119106", "90781000119102", "157141000119108", "60951000119105"]

paraplegia:
  label: Paraplegia and hemiplegia
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["3341", "342", "343", "3440", "3441", "3442", "3443", "3444", "3445", "3446", "3449"]
    ICD10CM: ["G81", "G82", "G041", "G114", "G801", "G802", "G830", "G831", "G832", "G833", "G834",
      "G839"]
    SNOMED: ["60389000", "50582007", "11538006"]

renal_disease:
  label: Renal disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["40301", "40311", "40391", "40402", "40403", "40412", "40413", "40492", "40493", "582",
      "5830", "5831", "5832", "5834", "5836", "5837", "585", "586", "5880", "V420", "V451", "V56"]
    ICD10CM: ["N18", "N19", "N052", "N053", "N054", "N055", "N056", "N057", "N250", "I120", "I131",
      "N032", "N033", "N034", "N035", "N036", "N037", "Z490", "Z491", "Z492", "Z940", "Z992"]
    SNOMED: ["709044004", "431855005", "431856006", "433144002", "431857002", "433146000",
      "46177005", "90688005", "737295003", "161665007", "105502003"]

cancer:
  label: Cancer
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["140", "141", "142", "143", "144", "145", "146", "147", "148", "149", "150", "151",
      "152", "153", "154", "155", "156", "157", "158", "159", "160", "161", "162", "163", "164",
      "165", "170", "171", "172", "174", "175", "176", "179", "180", "181", "182", "183", "184",
      "185", "186", "187", "188", "189", "190", "191", "192", "193", "194", "195", "200", "201",
      "202", "203", "204", "205", "206", "207", "208", "2386"]
    ICD10CM: ["C00", "C01", "C02", "C03", "C04", "C05", "C06", "C07", "C08", "C09", "C10", "C11",
      "C12", "C13", "C14", "C15", "C16", "C17", "C18", "C19", "C20", "C21", "C22", "C23", "C24",
      "C25", "C26", "C30", "C31", "C32", "C33", "C34", "C37", "C38", "C39", "C40", "C41", "C43",
      "C45", "C46", "C47", "C48", "C49", "C50", "C51", "C52", "C53", "C54", "C55", "C56", "C57",
      "C58", "C60", "C61", "C62", "C63", "C64", "C65", "C66", "C67", "C68", "C69", "C70", "C71",
      "C72", "C73", "C74", "C75", "C76", "C81", "C82", "C83", "C84", "C85", "C88", "C90", "C91",
      "C92", "C93", "C94", "C95", "C96", "C97"]
    SNOMED: ["271323007", "448675008", "255077007", "363406005", "93761005", "109838007",
      "449096009", "363358000", "254637007", "254632001", "424132000", "425048006", "422968005",
      "423121009", "67811000119102", "67821000119109", "67831000119107", "67841000119103",
      "254837009", "93797001", "93885006", "399068003", "93974005", "399326009", "118600007",
      "93143009", "91861009", "109989006", "363518003", "363478007", "428061005", "372244006",
      "363418001", "363514001", "363515000", "419052002", "371982006", "372062007"]

severe_liver_disease:
  label: Moderate or severe liver disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["4560", "4561", "4562", "5722", "5723", "5724", "5728"]
    ICD10CM: ["K704", "K711", "K721", "K729", "K765", "K766", "K767", "I850", "I859", "I864",
      "I982"]
    SNOMED: ["59927004", "34742003", "28670008", "13920009", "51292008"]

metastatic_carcinoma:
  label: Metastatic carcinoma
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["196", "197", "198", "199"]
    ICD10CM: ["C77", "C78", "C79", "C80"]
    SNOMED: ["128462008", "94260004", "94222008", "94503003", "314994000"]

hiv:
  label: HIV disease
  source: Quan 2005 (ICD); model-compiled (SNOMED)
  codes:
    ICD9CM: ["042", "043", "044"]
    ICD10CM: ["B20", "B21", "B22", "B24"]
    SNOMED: ["86406008", "62479008"]

# Other covariates

gastroparesis:
  label: Gastroparesis
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["5363"]
    ICD10CM: ["K3184"]
    SNOMED: ["235675006", "713704004", "713703005"]

ascvd:
  label: Atherosclerotic cardiovascular disease
  source: >-
    Model-compiled from the code titles, after the 2018 AHA/ACC cholesterol guideline's clinical
    ASCVD
  codes:
    ICD9CM: ["2507", "410", "4111", "4118", "412", "4130", "4139", "4140", "4142", "4143", "4144",
      "4148", "4149", "433", "434", "435", "4370", "440", "4439", "V1254", "V4581", "V4582"]
    ICD10CM: ["E0851", "E0852", "E0951", "E0952", "E1051", "E1052", "E1151", "E1152", "E1351",
      "E1352", "G450", "G451", "G452", "G453", "G458", "G459", "I200", "I202", "I208", "I209",
      "I210", "I211", "I212", "I213", "I214", "I219", "I22", "I23", "I240", "I248", "I249", "I251",
      "I252", "I255", "I256", "I257", "I258", "I259", "I63", "I65", "I66", "I672", "I693", "I70",
      "I739", "Z8673", "Z951", "Z955", "Z95820", "Z986"]
    ICD9PROC: ["0066", "1755", "3603", "3606", "3607", "361"]
    ICD10PCS: ["0210", "0211", "0212", "0213", "0270", "0271", "0272", "0273"]
    HCPCS: ["33510", "33511", "33512", "33513", "33514", "33516", "33533", "33534", "33535",
      "33536", "92920", "92924", "92928", "92933", "92937", "92941", "92943", "92980", "92982",
      "92995"]
    SNOMED: ["414545008", "413439005", "53741008", "22298006", "57054005", "401303003", "401314000",
      "399211009", "129574000", "232717009", "418824004", "414088005", "399261000", "415070008",
      "230690007", "422504002", "432504007", "266257000", "399957001", "840580004", "51274000",
      "81817003"]

end_stage_renal_disease:
  label: End-stage renal disease
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["5856"]
    ICD10CM: ["N186"]
    SNOMED: ["46177005"]

chronic_kidney_disease:
  label: Chronic kidney disease
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["403", "404", "585"]
    ICD10CM: ["E0822", "E0922", "E1022", "E1122", "E1322", "I12", "I13", "N18"]
    SNOMED: ["709044004", "431855005", "431856006", "433144002", "431857002", "433146000",
      "46177005", "90688005"]

dialysis:
  label: Dialysis
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["V451", "V56"]
    ICD10CM: ["Z49", "Z9115", "Z992"]
    ICD9PROC: ["3995", "5498"]
    ICD10PCS: ["3E1M39Z", "5A1D"]
    HCPCS: ["90935", "90937", "90945", "90947", "90957", "90958", "90959", "90960", "90961",
      "90962", "90965", "90966", "90969", "90970", "90999", "G0257"]
    SNOMED: ["265764009", "302497006", "129721000119106", "71192002", "105502003"]

obesity:
  label: Obesity
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["27800", "27801", "27803", "V853", "V854"]
    ICD10CM: ["E660", "E661", "E662", "E668", "E669", "Z683", "Z684"]
    SNOMED: ["414916001", "414915002", "162864005", "408512008", "238136002"]

hypoglycemia:
  label: Hypoglycemia
  source: >-
    Ginde 2008 without 250.8x, 270.3 and the neonatal codes (ICD-9); Karter 2019, plus E16.A
    (ICD-10); OHDSI Phenotype Library (SNOMED)
  codes:
    ICD9CM: ["2503", "2510", "2511", "2512", "9623"]
    ICD10CM: ["E0864", "E0964", "E1064", "E1164", "E1364", "E15", "E160", "E161", "E162", "E16A",
      "T383X1", "T383X2", "T383X3", "T383X4", "T383X5"]
    SNOMED: ["302866003", "237630007", "237633009", "120731000119103", "84371000119108",
      "267384006", "421725003", "719216001", "421437000", "190448007"]

fructosamine_test:
  label: Fructosamine test
  source: Model-compiled from the code titles
  codes:
    HCPCS: ["82985"]
    LOINC: ["15069-8"]

# Cohort entry and exclusions

type_2_diabetes:
  label: Type 2 diabetes
  source: ICD code titles; OHDSI Phenotype Library and Synthea (SNOMED)
  codes:
    ICD9CM: ["25000", "25002", "25010", "25012", "25020", "25022", "25030", "25032", "25040",
      "25042", "25050", "25052", "25060", "25062", "25070", "25072", "25080", "25082", "25090",
      "25092"]
    ICD10CM: ["E11"]
    SNOMED: ["44054006", "422014003", "313436004", "421750000", "120731000119103", "719216001",
      "713703005", "420279001", "421326000", "422099009", "422034002", "1551000119108",
      "1501000119109", "97331000119101", "368581000119106", "90781000119102", "157141000119108",
      "60951000119105"]

type_1_diabetes:
  label: Type 1 diabetes
  source: ICD code titles; OHDSI Phenotype Library (SNOMED)
  codes:
    ICD9CM: ["25001", "25003", "25011", "25013", "25021", "25023", "25031", "25033", "25041",
      "25043", "25051", "25053", "25061", "25063", "25071", "25073", "25081", "25083", "25091",
      "25093"]
    ICD10CM: ["E10"]
    SNOMED: ["46635009", "420868002", "313435000", "420270002", "421075007", "84371000119108",
      "421437000"]

gestational_diabetes:
  label: Gestational diabetes
  source: ICD code titles; OHDSI Phenotype Library (SNOMED)
  codes:
    ICD9CM: ["6488"]
    ICD10CM: ["O244"]
    SNOMED: ["11687002", "75022004", "46894009", "40801000119106", "10753491000119101"]

ketoacidosis:
  label: Diabetic ketoacidosis
  source: ICD code titles; OHDSI Phenotype Library (SNOMED)
  codes:
    ICD9CM: ["2501"]
    ICD10CM: ["E081", "E091", "E101", "E111", "E131"]
    SNOMED: ["420422005", "421750000", "421075007", "420270002"]

cystic_fibrosis:
  label: Cystic fibrosis
  source: ICD code titles; OHDSI Phenotype Library and Synthea (SNOMED)
  codes:
    ICD9CM: ["2770"]
    ICD10CM: ["E84"]
    SNOMED: ["190905008", "427089005", "707577004", "707418001"]

organ_transplant:
  label: Solid organ transplant
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["41406", "41407", "99681", "99682", "99683", "99684", "99686", "99687", "V420", "V421",
      "V426", "V427", "V4283", "V4284"]
    ICD10CM: ["I2575", "I2576", "I25811", "I25812", "T861", "T862", "T863", "T864", "T8681",
      "T8685", "Z4821", "Z4822", "Z4823", "Z4824", "Z4828", "Z940", "Z941", "Z942", "Z943", "Z944",
      "Z9482", "Z9483"]
    ICD9PROC: ["335", "336", "3751", "4697", "505", "5280", "5282", "5283", "5569"]
    ICD10PCS: ["02YA", "0BY", "0DY8", "0DYE", "0FY0", "0FYG", "0TY"]
    HCPCS: ["32851", "32852", "32853", "32854", "33935", "33945", "44135", "44136", "47135",
      "47136", "48554", "50360", "50365", "S2065"]
    SNOMED: ["313039003", "70536003", "32413006", "88039007", "232657004", "18027006", "62438007",
      "441751006", "6471000179103", "737295003", "161665007", "737297006", "739024006", "737296002",
      "58797008", "213150003", "236570004", "236583003"]

# Hypoglycemic events

hypoglycemic_event:
  label: Hypoglycemic event
  source: Ginde 2008 (ICD-9); Bosnyak 2019, plus E16.A (ICD-10); OHDSI Phenotype Library (SNOMED)
  codes:
    ICD9CM: ["2503", "2510", "2511", "2512", "2703", "7750", "7756", "9623"]
    ICD10CM: ["E0864", "E0964", "E1064", "E1164", "E1364", "E15", "E160", "E161", "E162", "E16A"]
    SNOMED: ["302866003", "237630007", "237633009", "120731000119103", "84371000119108",
      "267384006", "421725003", "719216001", "421437000", "190448007"]

hypoglycemic_coma:
  label: Hypoglycemic event that is severe by its code
  source: Bosnyak 2019, plus E16.A3 (ICD-10); the coma codes of the list above (ICD-9, SNOMED)
  codes:
    ICD9CM: ["2503", "2510"]
    ICD10CM: ["E08641", "E09641", "E10641", "E11641", "E13641", "E15", "E16A3"]
    SNOMED: ["267384006", "421725003", "719216001", "421437000"]

other_diabetic_manifestation:
  label: Diabetes with other manifestations, which is hypoglycemia unless the encounter explains it
  source: Ginde 2008
  codes:
    ICD9CM: ["2508"]

explains_other_manifestation:
  label: Co-diagnosis that explains 250.8
  source: Ginde 2008
  codes:
    ICD9CM: ["2598", "2727", "681", "682", "6869", "707", "7093", "7300", "7301", "7302", "7318"]

glucagon_injection:
  label: Glucagon injection
  source: Model-compiled from the code titles
  codes:
    HCPCS: ["J1610", "J1611"]

# Negative-control outcomes

contact_dermatitis:
  label: Contact dermatitis
  source: &control OHDSI LEGEND-T2DM (the choice of outcomes); model-compiled from the code titles
  codes: {ICD9CM: ["6920", "6921", "6922", "6924", "6925", "6926", "6928", "6929"], ICD10CM: ["L23", "L24", "L25"]}

seborrheic_keratosis:
  label: Seborrheic keratosis
  source: *control
  codes: {ICD9CM: ["7021"], ICD10CM: ["L82"]}

impacted_cerumen:
  label: Impacted cerumen
  source: *control
  codes: {ICD9CM: ["3804"], ICD10CM: ["H612"]}

presbyopia:
  label: Presbyopia
  source: *control
  codes: {ICD9CM: ["3674"], ICD10CM: ["H524"]}

ingrowing_nail:
  label: Ingrowing nail
  source: *control
  codes: {ICD9CM: ["7030"], ICD10CM: ["L600"]}

viral_wart:
  label: Viral wart
  source: *control
  codes: {ICD9CM: ["07810", "07812", "07819"], ICD10CM: ["B07"]}

calcaneal_spur:
  label: Calcaneal spur
  source: *control
  codes: {ICD9CM: ["72673"], ICD10CM: ["M773"]}

trigger_finger:
  label: Trigger finger
  source: *control
  codes: {ICD9CM: ["72703"], ICD10CM: ["M653"]}

epidermoid_cyst:
  label: Epidermoid cyst
  source: *control
  codes: {ICD9CM: ["7062"], ICD10CM: ["L720"]}

hallux_valgus:
  label: Hallux valgus
  source: *control
  codes: {ICD9CM: ["7350"], ICD10CM: ["M201"]}

ganglion:
  label: Ganglion
  source: *control
  codes: {ICD9CM: ["7274"], ICD10CM: ["M674"]}

dry_eye:
  label: Dry eye
  source: *control
  codes: {ICD9CM: ["37515"], ICD10CM: ["H0412"]}

# Harms

acute_pancreatitis:
  label: Acute pancreatitis
  source: Model-compiled from the code titles
  codes: {ICD9CM: ["5770"], ICD10CM: ["K85"]}

genital_infection:
  label: Genital fungal infection
  source: Model-compiled from the code titles
  codes: {ICD9CM: ["1121", "1122", "6071"], ICD10CM: ["B373", "B374", "N481"]}
